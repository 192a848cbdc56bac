"""
The models' layers for prediction alone, on NumPy arrays with no padding.

Each is a `Part`: plain data, which checks its own shapes before any kernel can see them.
"""
