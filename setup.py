from glob import glob

from setuptools import find_packages, setup

NAME = "ocl3dss_ros"

setup(
    name=NAME,
    version="0.1.0",
    description="Online continual 3D semantic segmentation for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "*/*.html", "*/*.xml", "*/*/*.html", "*/*/*.js"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.*")),
        (f"share/{NAME}/config/studies", glob("config/studies/*.yaml")),
        (f"share/{NAME}/bags/street", glob("bags/street/*")),
    ],
    install_requires=[
        "jinja2>=3",
        "matplotlib>=3.7",
        "numba>=0.60",
        "numpy>=1.26",
        "plotly>=5.18",
        "pydantic>=2.5",
        "pypcd4>=1.5",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scipy>=1.11",
        "threadpoolctl>=3.1",
        "torch>=2.4",
        "trimesh>=4",
    ],
    extras_require={
        # Only where no ROS 2 distribution is sourced.
        "ros": [
            "ros-rclpy",
            "ros-rmw-fastrtps-cpp",
            "ros-sensor-msgs",
            "ros-std-srvs",
            "ros-diagnostic-msgs",
            "ros-visualization-msgs",
        ],
        "clip": ["open_clip_torch>=3", "transformers"],
        "cluster": ["distributed>=2024.1"],
        "tensorboard": ["tensorboard>=2.15"],
        "test": [
            "hypothesis",
            "import-linter",
            "mypy",
            "playwright",
            "psutil",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            f"ocl3dss = {NAME}.cli:main",
            f"bag_player_node = {NAME}.ros.bag_player_node:main",
            f"evaluator_node = {NAME}.ros.evaluator_node:main",
            f"learner_node = {NAME}.ros.learner_node:main",
        ]
    },
)
