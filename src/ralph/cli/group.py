"""The `ralph` command, which gathers its subcommands from this package."""

import importlib
import pkgutil
from pathlib import Path

import click

SECTIONS = {
    "Start": ("run", "demo", "init", "plan", "doctor", "sandbox"),
    "Watch": ("list", "status", "tasks", "logs", "report", "diff", "app"),
    "Steer": ("stop", "steer", "answer", "approve", "revise", "task"),
    "Finish": ("sync", "merge", "pr", "undo", "reviewed", "rename", "remove", "clean"),
    "Elsewhere": ("hook", "worker", "completion"),
}


class _Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [self.commands[name] for name in names]
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:10}", c.get_short_help_str(66)) for c in commands])


@click.group(
    cls=_Sectioned,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ralph-ratchet", message="ralph %(version)s")
def ralph() -> None:
    """Run a coding agent in a loop, and keep only the work that passes your checks.

    \b
    ralph demo
    ralph run --tasks prd.json --verify "pytest"
    """


for _module in pkgutil.iter_modules([str(Path(__file__).with_name("commands"))]):
    for _command in importlib.import_module(f"ralph.cli.commands.{_module.name}").COMMANDS:
        ralph.add_command(_command)


@ralph.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags and loop names.

    \b
    eval "$(ralph completion bash)"     # in ~/.bashrc
    eval "$(ralph completion zsh)"      # in ~/.zshrc, after compinit
    ralph completion fish > ~/.config/fish/completions/ralph.fish
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    print(completer(ctx.find_root().command, {}, "ralph", "_RALPH_COMPLETE").source())
