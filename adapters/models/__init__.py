"""The local models, and how they are fetched."""

import os

# Both libraries report on their use unless told not to, and they read these as they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
