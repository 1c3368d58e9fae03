"""From a robot's images and clouds to labels, live and offline alike."""
