__version__ = "0.1.0"  # A test holds it to that of CMakeLists.txt.
