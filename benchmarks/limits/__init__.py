"""The figures of faults and large inputs. The parts are apart, as imports add to a peak."""
