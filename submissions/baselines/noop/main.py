"""Control: return the images unchanged."""

import shutil
import sys
from pathlib import Path

source, output = Path(sys.argv[1]), Path(sys.argv[2])
for path in source.glob("*.png"):
    shutil.copyfile(path, output / path.name)
