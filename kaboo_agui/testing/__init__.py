"""Test a team with no model and no browser: script what the model says, and drive the app as a client would."""

from ._driver import Driver
from ._model import ModelRequest, ScriptedModel, Step, call, think
from ._run import Run

__all__ = ["Driver", "ModelRequest", "Run", "ScriptedModel", "Step", "call", "think"]
