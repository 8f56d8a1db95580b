"""Backbones take RGB from 0 to 255, return feature maps, and list their widths in `channels`."""
