"""Strands objects to plain data and back, filling in what their own serializers leave out."""

from __future__ import annotations

import sys
from collections.abc import Coroutine, Iterator
from typing import Any

from strands import Agent, Snapshot
from strands.agent import AgentResult
from strands.multiagent import Swarm
from strands.multiagent.base import MultiAgentResult, NodeResult
from strands.multiagent.graph import Graph

from ._turn import Executor

Data = dict[str, Any]

_SCHEMA_VERSION = "1.0"


def members(executor: object, path: str = "") -> Iterator[tuple[str, Agent]]:
    """The executor if it is an Agent, else the agents among its nodes, at any depth."""
    if isinstance(executor, Agent):
        yield path, executor
    elif isinstance(executor, Swarm | Graph):
        for node_id, node in executor.nodes.items():
            yield from members(node.executor, f"{path}/{node_id}")


def has_session(executor: object) -> bool:
    """An agent's own session manager owns its history and its pauses."""
    return isinstance(executor, Agent) and executor._session_manager is not None


def save_agent(agent: Agent, *, paused: bool = False) -> Data:
    """All but the messages, which are large and need no deep copy."""
    fields: list[Any] = ["state", "conversation_manager_state", "model_state"]
    data = agent.take_snapshot(include=[*fields, "interrupt_state", "system_prompt"] if paused else fields).data
    if archive := _archive(agent):
        data["archive"] = list(_at_once(archive.take_snapshot()).items())
    return data


def without_lists(saved: Data) -> Data:
    """Less the messages and the archive, which a thread stores item by item."""
    return {key: value for key, value in saved.items() if key not in ("messages", "archive")}


def load_agent(agent: Agent, saved: Data) -> None:
    data = without_lists(saved)
    # A new version of the app may use another manager, and its threads must go on.
    if data.get("conversation_manager_state", {}).get("__name__") != type(agent.conversation_manager).__name__:
        data.pop("conversation_manager_state", None)
    agent.load_snapshot(Snapshot(scope="agent", schema_version=_SCHEMA_VERSION, data=data, app_data={}))
    if "messages" in saved:
        agent.messages = list(saved["messages"])
    if "archive" in saved and (archive := _archive(agent)):
        _at_once(archive.clear())
        _at_once(archive.load_snapshot(dict(saved["archive"])))


def _archive(agent: Agent) -> Any:
    """Where a context manager keeps what it took out of the history, if that is only in memory."""
    archive = agent.context_manager and agent.context_manager._archive_for(agent)
    return archive if archive and not archive.is_durable else None


def _at_once(work: Coroutine[Any, Any, Any]) -> Any:
    """The archive's methods are async, but in memory they never wait."""
    try:
        work.send(None)
    except StopIteration as done:
        return done.value
    raise RuntimeError("the context manager's archive is not in memory")


def drop_interrupts(agent: Agent) -> None:
    """A paused Agent takes no new prompt, and nobody will answer this pause."""
    if agent._interrupt_state.activated:
        agent._interrupt_state.deactivate()


def save(executor: Executor, *, paused: bool) -> Data:
    if isinstance(executor, Agent):
        return (
            {} if has_session(executor) else {**save_agent(executor, paused=paused), "messages": executor.messages[:]}
        )
    return {
        "team": executor.serialize_state(),
        "outputs": _outputs(executor.state.results),
        # A Graph that loops goes on with each node's history. A Swarm resets its nodes.
        "members": {
            path: save(agent, paused=False) for path, agent in members(executor) if isinstance(executor, Graph)
        },
    }


def load(executor: Executor, saved: Data, *, paused: bool) -> None:
    if isinstance(executor, Agent):
        load_agent(executor, saved)
        return
    for path, agent in members(executor):
        load_agent(agent, saved["members"].get(path, {}))
    if paused:
        executor.deserialize_state(saved["team"])
    else:
        # `deserialize_state` resets a finished team, and a Swarm then builds a Bedrock client.
        executor._from_dict({**saved["team"], "next_nodes_to_execute": list(executor.nodes)[:1]})
    _restore_outputs(executor, executor.state.results, saved["outputs"])
    if isinstance(executor, Graph):
        executor.state.total_nodes = len(executor.nodes)
        for node_id, result in executor.state.results.items():
            executor.nodes[node_id].result = result


def save_result(result: AgentResult | MultiAgentResult | Exception) -> Data:
    """A team's result is built again from its state."""
    if isinstance(result, Exception):
        return {"error": str(result), "module": type(result).__module__, "class": type(result).__name__}
    return {**result.to_dict(), "output": structured_output(result)} if isinstance(result, AgentResult) else {}


def load_result(executor: Executor, saved: Data, output_model: Any) -> AgentResult | MultiAgentResult:
    if not isinstance(executor, Agent):
        return executor._build_result([])
    result = AgentResult.from_dict(saved)
    _restore_output(executor, result, saved["output"], output_model)
    return result


def load_error(saved: Data) -> Exception:
    """An exception of the same class and text, so that the same `except` catches it. Nothing is imported for it."""
    kind = getattr(sys.modules.get(saved["module"]), saved["class"], None)
    if not (isinstance(kind, type) and issubclass(kind, Exception)):
        return RuntimeError(saved["error"])
    error = kind.__new__(kind)
    error.args = (saved["error"],)
    return error


def structured_output(result: AgentResult) -> Any:
    output = result.structured_output
    return None if output is None else output.model_dump(mode="json", by_alias=True)


def _outputs(results: dict[str, NodeResult]) -> Data:
    return {
        node_id: structured_output(node.result)
        if isinstance(node.result, AgentResult)
        else _outputs(node.result.results)
        for node_id, node in results.items()
        if not isinstance(node.result, Exception)
    }


def _restore_outputs(team: Any, results: dict[str, NodeResult], outputs: Data) -> None:
    for node_id, node in results.items():
        executor, output = team.nodes[node_id].executor, outputs.get(node_id)
        if isinstance(executor, Agent) and isinstance(node.result, AgentResult):
            _restore_output(executor, node.result, output, None)
        elif isinstance(executor, Swarm | Graph) and isinstance(node.result, MultiAgentResult):
            _restore_outputs(executor, node.result.results, output or {})


def _restore_output(agent: Agent, result: AgentResult, output: Any, output_model: Any) -> None:
    if output is not None and (model := output_model or agent._default_structured_output_model):
        result.structured_output = model.model_validate(output)
