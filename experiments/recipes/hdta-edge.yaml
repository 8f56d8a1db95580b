# The smallest and fastest HDTA, for a drone's or a cab's computer.
base: hdta
model:
  design: edge
