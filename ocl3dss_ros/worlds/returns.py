"""What a sensor reports of its hits, with the faults that real ones have."""

import math

import numpy as np

from ..core.scan import UNLABELLED, Array, Labels, Scan
from .casting import Hits
from .chance import Chance
from .sensors import Sensor


def reported(chance: Chance, sensor: Sensor, hits: Hits) -> tuple[Scan, Labels]:
    """The scan, and its labels. Stray points have none."""
    ranges = np.linalg.norm(hits.xyz, axis=0)
    kept = _returns(chance, sensor, hits, ranges) & _in_pattern(chance, sensor, hits)
    if sensor.is_camera:
        return Scan(_by_disparity(chance, hits, ranges).T[kept]), hits.labels[kept]
    xyz = _miscalibrated(chance, sensor, hits, ranges)
    # A ray that a wet or shiny surface mirrors seems to end behind it.
    is_stray = hits.draws.uniform() < chance.log_uniform(1e-5, 1e-3)
    xyz *= 1 + is_stray * hits.draws.uniform() * 0.6
    labels = np.where(is_stray, np.uint16(UNLABELLED), hits.labels)
    return Scan(xyz.T[kept], _intensity(chance, sensor, hits, ranges)[kept]), labels[kept]


def _miscalibrated(chance: Chance, sensor: Sensor, hits: Hits, ranges: Array) -> Array:
    """Each beam is calibrated a little wrongly, so that no real wall is thin."""
    scale = sensor.noise
    error = scale * chance(0.006, 0.03) * hits.draws.normal()
    error += _beam_error(chance, scale * chance(0.004, 0.04), hits)
    # A beam is wide, so at an edge it returns from somewhere between the two surfaces.
    is_mixed = hits.is_edge & (hits.draws.uniform() < chance(-0.15, 0.3))
    error += is_mixed * hits.draws.uniform() * chance(0.1, 0.5)
    xyz = hits.xyz * (1 + error / ranges)
    xyz[2] += ranges * _beam_error(chance, scale * chance.log_uniform(1e-4, 1e-3), hits)
    turn = _beam_error(chance, scale * chance(0, 0.025), hits) / ranges
    turn += _beam_error(chance, scale * 1e-3, hits)
    xyz[:2] += turn * np.array([-xyz[1], xyz[0]])
    return xyz


def _by_disparity(chance: Chance, hits: Hits, ranges: Array) -> Array:
    """A depth camera's error is wavy, and grows with the square of the range."""
    waves = chance.noise(chance(0.04, 0.15))(*hits.xyz[1:] / ranges)
    error = chance.log_uniform(0.0008, 0.005) * (waves + 0.3 * hits.draws.normal())
    return hits.xyz * (1 + error * ranges)


def _returns(chance: Chance, sensor: Sensor, hits: Hits, ranges: Array) -> Array:
    """Which rays return. Dark ones are lost first, and distant ground mirrors them away."""
    lost = chance(0, 0.08) + chance.log_uniform(0.1, 0.75) * (hits.reflectivity < 0.04)
    grazing = ranges / (np.maximum(np.abs(hits.xyz[2]), sensor.height) * chance(20, 50))
    kept = hits.draws.uniform() > lost + hits.is_level * grazing**4
    kept &= (hits.reflectivity > 0) & (ranges > sensor.min_range)
    for _ in range(chance.pick({0: 6, 1: 2, 4: 1}) * (sensor.view == 360)):  # The robot hides some.
        shifted = (hits.draws.rays % hits.columns / hits.columns + chance(0, 1)) % 1
        kept &= shifted > chance.log_uniform(0.008, 0.2)
    return kept


def _in_pattern(chance: Chance, sensor: Sensor, hits: Hits) -> Array | bool:
    if sensor.pattern == "grid":
        return True
    if sensor.pattern == "scatter":
        return hits.draws.uniform() < chance.log_uniform(0.15, 0.7)
    # Two prisms turn against each other, and each bends the beam by half of the view.
    time = np.arange(int(chance.log_uniform(12_000, 70_000))) * 0.004
    spot = (np.exp(1j * time) + np.exp(-1j * time * chance(0.55, 0.7))) / 4.001
    rows = ((spot.imag + 0.5) * len(sensor.elevations)).astype(int)
    return np.isin(hits.draws.rays, rows * hits.columns + ((spot.real + 0.5) * hits.columns) // 1)


def _intensity(chance: Chance, sensor: Sensor, hits: Hits, ranges: Array) -> Array:
    """Some sensors report raw light, and others correct it more or less."""
    draws = hits.draws
    # A ray that grazes an edge returns only a part of its light.
    echo = hits.reflectivity * np.where(hits.is_edge, draws.uniform() ** chance(0.2, 0.8), 1)
    facing = np.where(hits.is_level, sensor.height / ranges, 0.7)
    is_old = sensor.noise == 1
    is_raw = chance.happens(0.08 if is_old else 0.7 if sensor.view < 360 else 0.35)
    slant = chance(0, 0.8) if is_raw else chance(-0.05, 0.08 if is_old else 0.35)
    fading = chance(0, 1.8) if is_raw else 0
    contrast = chance(0, 0.4) if chance.happens(0.08) else 1 if is_old else chance(0.8, 2.2)
    light = (echo / 0.3) ** contrast * (facing / 0.4) ** slant
    light *= (ranges / 10) ** (chance(-0.12, 0.12) - fading)
    light *= np.exp(_beam_error(chance, sensor.noise * chance(0.04, 0.25), hits))
    if chance.happens(0.05 if is_old else 0.3):  # Its gain varies over the turn, or by its module.
        wave = np.sin(draws.rays % hits.columns / hits.columns * math.tau * int(chance(1, 4)))
        light *= np.exp(chance(0, 0.5) * (np.sign(wave) if sensor.view < 360 else wave))
    light += chance.log_uniform(0.03, 0.17) * draws.normal() * np.median(light)
    if chance.happens(0.85 if is_old else 0.3):  # A weak echo reads as 0.
        strength = echo * np.sqrt(facing) * np.exp(0.5 * draws.normal())
        light *= strength > chance(0.015, 0.05) * (0.6 + (ranges / 27) ** 2)
        light *= draws.uniform() > chance(0, 0.04)
    steps = 30 if is_old else chance.log_uniform(8, 200)
    return np.rint(steps * light).clip(0, 8 * steps).astype(np.float32)


def _beam_error(chance: Chance, deviation: float, hits: Hits) -> Array:
    """For each hit, an error that its whole beam shares."""
    errors = chance.rng.standard_normal(hits.draws.total_rays // hits.columns, np.float32)
    return (deviation * errors).take(hits.draws.rays // hits.columns)
