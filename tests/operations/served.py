"""The app that the tests' server processes serve. LIMITS holds its limits, as JSON."""

import json
import os

from benchmarks.trials.team import team
from kaboo_agui import Limits, create_app

app = create_app(team, approve=["pay"], limits=Limits(**json.loads(os.environ.get("LIMITS", "{}"))))
