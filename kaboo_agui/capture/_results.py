"""Reading Strands' results."""

from __future__ import annotations

from typing import Any

from strands.agent import AgentResult
from strands.multiagent import Swarm
from strands.multiagent.base import MultiAgentResult, Status
from strands.multiagent.graph import Graph

from ..events import EventType
from ._failures import Failure
from ._history import text_of
from ._invocation import Invocation
from ._snapshots import structured_output


def is_resume(prompt: Any) -> bool:
    return isinstance(prompt, list) and any(isinstance(item, dict) and "interruptResponse" in item for item in prompt)


def team_type(team: object) -> str:
    return "swarm" if isinstance(team, Swarm) else "graph"


def answer(executor: object, result: object) -> str:
    """An agent's last text, the last Swarm node's, or that of a Graph's finished end nodes in declared order."""
    if isinstance(result, AgentResult):
        output = result.structured_output
        return text_of(result.message["content"]) if output is None else output.model_dump_json()
    if not isinstance(result, MultiAgentResult):
        return ""
    if not isinstance(executor, Swarm | Graph):  # A node of the user's own class.
        return answer(None, next((node.result for node in reversed(result.results.values())), None))
    ends = (
        [node.node_id for node in executor.state.node_history[-1:]] if isinstance(executor, Swarm) else _ends(executor)
    )
    texts = (answer(executor.nodes[id].executor, result.results[id].result) for id in ends if id in result.results)
    return "\n\n".join(filter(None, texts))


def _ends(graph: Graph) -> list[str]:
    """The nodes with no way on. Where a loop or a condition left all of those out, the last one to run."""
    sources = {edge.from_node.node_id for edge in graph.edges}
    ends = [id for id, node in graph.nodes.items() if id not in sources and node in graph.state.completed_nodes]
    return ends or [node.node_id for node in graph.state.execution_order[-1:]]


def completion(executor: object, result: AgentResult | MultiAgentResult) -> tuple[str, dict[str, Any]]:
    data: dict[str, Any] = {"text": answer(executor, result)}
    if isinstance(result, MultiAgentResult):
        return EventType.MULTIAGENT_COMPLETE, {**data, "multiagent_type": team_type(executor)}
    if result.structured_output is not None:
        data["structured_output"] = structured_output(result)
        data["output_schema_name"] = type(result.structured_output).__name__
    return EventType.AGENT_COMPLETE, data


def team_failure(invocation: Invocation, result: AgentResult | MultiAgentResult) -> Failure | None:
    """A team reports a failed node or a spent limit in its status, and raises nothing."""
    if isinstance(result, AgentResult) or result.status is not Status.FAILED:
        return None
    return invocation.failure or Failure("The team reached one of its own limits before it finished", "TEAM_FAILED")
