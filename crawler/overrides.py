"""Settings from outside the package: a mounted settings file, then `CRAWLER_*` variables."""

import os
import runpy
from pathlib import Path

PREFIX = "CRAWLER_"
FAULT = "SETTINGS_FILE_FAULT"


def overrides() -> dict[str, object]:
    """Runs as the settings are imported, where an exception would be a traceback: a fault is passed on as a value."""
    found: dict[str, object] = {}
    if name := os.environ.get(PREFIX + "SETTINGS_FILE"):
        path = Path(name)
        # A folder is a mount point, which may be empty.
        file = path / "settings.py" if path.is_dir() else path
        try:
            if file == path or file.exists():
                del os.environ[PREFIX + "SETTINGS_FILE"]  # the file may be a copy of ours, which calls this
                found = {
                    key: value for key, value in runpy.run_path(str(file)).items() if key.isupper() and key[0] != "_"
                }
        except Exception as error:
            found[FAULT] = f"cannot load the settings file {file}: {type(error).__name__}: {error}"
        finally:
            os.environ[PREFIX + "SETTINGS_FILE"] = name
    return found | {key.removeprefix(PREFIX): value for key, value in os.environ.items() if key.startswith(PREFIX)}
