"""The randomised worlds that teach the network and the starters. No two scans share a place.

They are no data sets: nothing is scored on them, and they may change whenever that helps on real
scans.
"""
