#!python
"""The `fusible` command of a wheel. It becomes the native program in the package, without importing the package."""

import os
import sys
from importlib.util import find_spec

package = find_spec("fusible")
if package is None or package.origin is None:
    sys.exit("fusible: the package that holds this command is not installed")
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "fusible"), sys.argv)
