"""What every command that talks to a cluster shares: kubectl's flags, and errors as one line.

@click.command()
@connected
def count(cluster: Connection) -> None:
    click.echo(len(cluster.run(lambda client: client.list(PODS))))
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from contextlib import AbstractAsyncContextManager

    from kubedefer.runtime import Client

T = TypeVar("T")


@dataclass(frozen=True)
class Connection:
    """The cluster that the flags name. Nothing is read or contacted until it is used."""

    kubeconfig: str | None = None
    context: str | None = None

    def connect(self) -> AbstractAsyncContextManager[Client]:
        from kubedefer.runtime import Client

        return Client.connect(self.kubeconfig, self.context)

    def run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        """A `KubeError` ends the command with its text on one line, and exit code 1."""
        import asyncio

        from kubedefer.runtime import KubeError

        async def main() -> T:
            async with self.connect() as client:
                return await work(client)

        try:
            return asyncio.run(main())
        except KubeError as error:
            raise click.ClickException(one_line(str(error))) from None


def connected(command: Callable[..., T]) -> Callable[..., T]:
    """Adds --kubeconfig and --context, and passes them on as the `Connection` named `cluster`."""

    @click.option(
        "--kubeconfig",
        type=click.Path(dir_okay=False),
        help="Default: $KUBECONFIG, the pod's service account, or ~/.kube/config.",
    )
    @click.option("--context", help="The kubeconfig's context. Default: its current one.")
    @functools.wraps(command)
    def with_connection(*args: Any, kubeconfig: str | None, context: str | None, **flags: Any) -> T:
        return command(*args, cluster=Connection(kubeconfig, context), **flags)

    return with_connection


def one_line(text: str) -> str:
    """Text from a cluster, with nothing in it that a terminal would act on."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in " ".join(text.split()))


def progress(text: str) -> None:
    """Says what is under way, on stderr so that a command's result can be piped."""
    click.echo(f"{one_line(text)} ...", err=True)
