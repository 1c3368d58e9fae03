"""The package's version, whose one source is package.xml."""

from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree


def _read_version() -> str:
    # A checkout comes first, as the metadata of an editable or symlinked install goes stale.
    path = Path(__file__).resolve().parents[1] / "package.xml"
    if path.is_file():
        manifest = ElementTree.parse(path)
        if manifest.findtext("name") == __package__:
            return manifest.findtext("version", "")
    try:
        return metadata.version("ocl3dss_ros")
    except metadata.PackageNotFoundError:  # The package's folder was copied by hand.
        return "unknown"


__version__ = _read_version()
