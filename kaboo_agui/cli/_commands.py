"""The commands and their options."""

from typing import Annotated

from typer import Argument, Option, Typer, echo

commands = Typer(
    help="Serve plain Strands agents to kaboo-react and other AG-UI clients.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Target = Annotated[
    str, Argument(metavar="TARGET", help="module:name or file.py:name, naming a factory, a dict of them or an app.")
]
Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen. Beyond loopback it needs auth, or --no-auth.")]
Port = Annotated[int, Option(min=0, max=65535, metavar="PORT", help="0 takes any free port.")]
Store = Annotated[str | None, Option(metavar="URL", help="Default: KABOO_AGUI_STORE, else sqlite:///kaboo-agui.db.")]
Approve = Annotated[list[str] | None, Option(metavar="GLOB", help="Tools that need approval. Repeatable.")]
Origin = Annotated[list[str] | None, Option(metavar="URL", help="A browser origin to allow. Repeatable.")]
AllowHost = Annotated[list[str] | None, Option(metavar="NAME", help="A Host name to accept. Repeatable.")]
NoAuth = Annotated[bool, Option("--no-auth", help="Listen beyond loopback though callers are not checked.")]


@commands.command()
def demo(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    model: Annotated[
        str | None,
        Option(metavar="PROVIDER:ID", help="A real model of bedrock, anthropic, ollama or openai. Default: a script."),
    ] = None,
    model_url: Annotated[str | None, Option(metavar="URL", help="The provider's base URL.")] = None,
    store: Annotated[str, Option(metavar="URL", help="sqlite:///demo.db keeps threads over a restart.")] = "memory://",
    origin: Origin = None,
    allow_host: AllowHost = None,
    no_auth: NoAuth = False,
) -> None:
    """Watch a team of agents build a dashboard. It needs no key."""
    from . import _demo, _serve

    settings = _serve.Settings(host, port, True, store, [], origin or [], allow_host or [], no_auth)
    _demo.demo(settings, model, model_url)


@commands.command()
def serve(
    target: Target,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    dev: Annotated[bool, Option("--dev", help="For your own machine: show errors in full, and list threads.")] = False,
    store: Store = None,
    approve: Approve = None,
    origin: Origin = None,
    allow_host: AllowHost = None,
    no_auth: NoAuth = False,
    workers: Annotated[int, Option(min=1, metavar="N", help="Processes that share the port and the store.")] = 1,
) -> None:
    """Serve your agents, with the playground at /."""
    from . import _serve

    settings = _serve.Settings(host, port, dev, store, approve or [], origin or [], allow_host or [], no_auth)
    _serve.serve_target(target, settings, workers)


@commands.command()
def chat(
    target: Target,
    agent: Annotated[str | None, Option(metavar="ID", help="Which agent, if TARGET has several.")] = None,
    approve: Approve = None,
) -> None:
    """Talk to your agents in the terminal."""
    from . import _chat, _target

    _chat.chat(_target.load_target(target), agent=agent, approve=approve or [])


@commands.command()
def prune(
    older_than: Annotated[float, Option(min=0, max=36500, metavar="DAYS", help="Days since a thread's last run.")],
    store: Store = None,
) -> None:
    """Delete old threads, with all that they hold."""
    from . import _store

    count = _store.prune(store, older_than)
    echo(f"Deleted {count} thread{'' if count == 1 else 's'}.")
