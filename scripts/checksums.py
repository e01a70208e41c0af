"""Write SHA256SUMS for a folder's wheels and sdists, as `sha256sum -c` reads it.

python scripts/checksums.py FOLDER
"""

import hashlib
import sys
from pathlib import Path

folder = Path(sys.argv[1])
files = sorted([*folder.glob("*.whl"), *folder.glob("*.tar.gz")])
sums = "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
(folder / "SHA256SUMS").write_bytes(sums.encode())
print(sums, end="")
