import struct

import laspy
import numpy as np
import pytest

from ocl3dss_ros.errors import InputError
from ocl3dss_ros.io.cloud_files import read_cloud, write_cloud

SURVEY = 1200 / 3937
GLOBE = 'GEOGCS["g",DATUM["d",SPHEROID["s",6378137,298]],UNIT["degree",0.01745]]'
PLANE = f'PROJCS["a [b]",{GLOBE},UNIT["US survey foot",{SURVEY}]]'
AXES = 'AXIS["e",east,LENGTHUNIT["foot",0.3048]],AXIS["n",north,LENGTHUNIT["foot",0.3048]]'
WKT2 = f'PROJCRS["a",CONVERSION["c",PARAMETER["p",1,LENGTHUNIT["metre",1]]],CS[Cartesian,2],{AXES}]'
XYZ = np.array([[100, 50, 10], [100.5, 50.5, 30]])


def wkt(text):
    return laspy.VLR("LASF_Projection", 2112, record_data=text.encode() + b"\0")


def keys(values):
    rows = [(1, 1, 0, len(values)), *((key, 0, 1, value) for key, value in values.items())]
    data = b"".join(struct.pack("<4H", *row) for row in rows)
    return laspy.VLR("LASF_Projection", 34735, record_data=data)


def survey(path, records, xyz=XYZ):
    cloud = laspy.LasData(laspy.LasHeader(version="1.4", point_format=6))
    cloud.header.vlrs.extend(records)
    cloud.xyz = xyz
    cloud.write(path)
    return path


@pytest.mark.parametrize(
    ("records", "plane", "height"),
    [
        ([wkt(PLANE)], SURVEY, SURVEY),
        ([wkt(f'COMPD_CS["c",{PLANE},VERT_CS["v",UNIT["metre",1]]]')], SURVEY, 1),
        ([wkt(f'{PLANE},VERTCS["v",UNIT["Meter",1.0]]')], SURVEY, 1),
        ([wkt(WKT2)], 0.3048, 0.3048),
        ([wkt(PLANE), keys({4099: 9001})], SURVEY, 1),
        ([keys({1024: 1, 3076: 9001, 4099: 9003})], 1, SURVEY),
        ([keys({3076: 9002})], 0.3048, 0.3048),
        ([laspy.VLR("LASF_Projection", 34737, record_data=b"Texas (ftUS)|\0")], SURVEY, SURVEY),
        ([wkt('PROJCS["a",UNIT["m",nan]]]]')], 1, 1),
    ],
)
def test_a_declared_unit_becomes_metres_and_is_written_back(tmp_path, records, plane, height):
    scan, _, layout = read_cloud(survey(tmp_path / "a.las", records))
    np.testing.assert_allclose(scan.xyz, XYZ * [plane, plane, height], rtol=1e-12)
    write_cloud(tmp_path / "b.las", dict(zip("xyz", scan.xyz.T, strict=True)), layout)
    np.testing.assert_array_equal(laspy.read(tmp_path / "b.las").xyz, XYZ)
    np.testing.assert_array_equal(read_cloud(tmp_path / "b.las").scan.xyz, scan.xyz)


@pytest.mark.parametrize("record", [wkt(GLOBE), keys({1024: 2})])
def test_degrees_are_refused_unless_they_cannot_be(tmp_path, record):
    with pytest.raises(InputError, match="degrees: reproject it"):
        read_cloud(survey(tmp_path / "a.las", [record]))
    assert read_cloud(survey(tmp_path / "b.las", [record], XYZ * 100)).scan.xyz[0, 0] == 10_000
