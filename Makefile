PYTHON ?= python3
BIN := .venv/bin
MACHINE := $(shell uname -m)

# A sourced distribution brings its own rclpy, which the wheels must never replace.
ifdef ROS_DISTRO
KEPT := numpy
else
ROS := ros,
ROS_TEST := ros-test,
endif
# A Jetson's torch is built for its GPU, and PyPI's must never hide it.
ifeq ($(MACHINE),aarch64)
KEPT := numpy|torch|torchvision
endif
NO_ROS := $(if $(ROS_DISTRO),,$(filter-out x86_64,$(MACHINE)))
# A plain `pip install .` leaves its compiled kernels in a folder that would hide the checkout.
INSTALL = rm -rf .venv/lib/python*/site-packages/ocl3dss_ros; \
	$(BIN)/pip install --constraint .venv/constraints.txt --editable

.PHONY: demo label test install light

demo: install
	$(BIN)/ocl3dss benchmark $(if $(NO_ROS),,--ros) --config config/demo.yaml

label: runs/drive .venv/installed-light
	$(BIN)/ocl3dss label runs/drive --checkpoint runs/drive.safetensors --fuse --open

runs/drive: | .venv/installed-light
	$(BIN)/python bags/make_drive.py $@

# mypy leaves a distribution out: the annotations of its rclpy vary, and some are wrong.
# Meanwhile the kernels are compiled, or the first tests would wait for them.
# Tests start many processes, and each would compile the source if Python may write no bytecode.
# Four workers keep two cores busy, as many tests wait for other processes.
test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q ocl3dss_ros tools
	$(BIN)/python -m tools.kernels & PYTHONPATH= $(BIN)/mypy && wait $$!
	$(BIN)/python -m pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

install: .venv/installed

light: .venv/installed-light

# Ubuntu 22.04's own pip would install no ocl3dss command.
.venv/COLCON_IGNORE:
	$(if $(NO_ROS),@echo "ROS 2 has no wheels for $(MACHINE). For the nodes: install and source a distribution.")
	$(PYTHON) -m venv $(if $(KEPT),--system-site-packages) .venv
	$(BIN)/python -m pip install --upgrade 'pip>=23.1'
	touch $@

# What is kept stays at the system's version. NumPy stays at its major version, which the
# distribution's messages and a Jetson's torch were compiled for.
.venv/constraints.txt: constraints.txt | .venv/COLCON_IGNORE
	grep -vE '^($(KEPT))==' $< > $@
	$(BIN)/pip list --format freeze | grep -E '^($(KEPT))==' | sed -E 's/^(numpy==[0-9]+).*/\1.*/' >> $@

.venv/installed-light: setup.py .venv/constraints.txt
	$(INSTALL) '.$(if $(ROS),[ros])'
	touch $@

.venv/installed: setup.py .venv/constraints.txt
	$(INSTALL) '.[$(ROS)networks]'
	touch $@ .venv/installed-light

.venv/installed-test: setup.py .venv/constraints.txt
	$(INSTALL) '.[$(ROS)$(ROS_TEST)networks,odometry,clip,cluster,tensorboard,test]'
	$(BIN)/python tools/ros_messages.py
	touch $@ .venv/installed .venv/installed-light
