"""An index of many texts: a first stage finds near ones by vector, and the model compares those."""
