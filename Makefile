PYTHON ?= python3
BIN := .venv/bin

# A sourced distribution brings its own rclpy, which the wheels must never replace.
ifdef ROS_DISTRO
VENV_OPTIONS := --system-site-packages
else
ROS := ros,
endif

.PHONY: demo test install

demo: install
	$(BIN)/ocl3dss benchmark --ros --config config/demo.yaml

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

install: .venv/installed

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv
	touch .venv/COLCON_IGNORE

.venv/installed: setup.py constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.$(if $(ROS),[ros])'
	touch $@

.venv/installed-test: setup.py constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[$(ROS)clip,cluster,tensorboard,test]'
	touch $@ .venv/installed
