"""The two-dimensional selective scan (SS2D): one function, one file per back end."""

from railnets.scan.op import selective_scan

__all__ = ["selective_scan"]
