"""`planmeter validate`."""

from typing import Annotated

import typer

SandboxName = Annotated[str | None, typer.Option(help="A preset from conf/sandbox/.")]
VerifierNetwork = Annotated[
    bool,
    typer.Option("--verifier-network", help="Let a Harbor task's verifier use the network."),
]


def validate(
    tasks: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASK]...", help="As for task= in `run`. All unless given."),
    ] = None,
    sandbox: SandboxName = None,
    save: Annotated[
        bool, typer.Option("--save", help="Make each proof anew, and keep it in the task's folder.")
    ] = False,
    verifier_network: VerifierNetwork = False,
) -> None:
    """Prove that tasks can fail and can pass."""
    import asyncio
    from dataclasses import replace

    from planmeter.authoring.validate import Validation, describe, validate
    from planmeter.experiment.config.compose import default_sandbox
    from planmeter.experiment.sets.named import load_named
    from planmeter.tasks.proof import PROOF_FILE, write_proof

    def conclude(result: Validation) -> None:
        print(describe(result), flush=True)
        if save and result.task.proof and not result.problems and not result.task.verifier:
            write_proof(result.task.folder / PROOF_FILE, result.task.proof)

    chosen = [one.task for one in load_named(tasks or ["all"])]
    if save:
        chosen = [replace(task, proof=None) for task in chosen]
    results = asyncio.run(validate(default_sandbox(sandbox), chosen, conclude, verifier_network))
    invalid = sum(bool(result.problems) for result in results)
    print(f"{len(results) - invalid} of {len(results)} tasks are valid.")
    raise typer.Exit(1 if invalid else 0)
