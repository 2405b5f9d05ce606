"""One job of `cage_torch.run`: read the files, call `evaluate`, and save what it found."""

import hashlib
import json
import os
import shlex
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from cage_torch import __version__
from cage_torch.cli import artist, sources, sweep_folder
from cage_torch.cli.arguments import filters_of
from cage_torch.cli.command import explain, is_mistake
from cage_torch.cli.machine import Share, share_of_machine
from cage_torch.cli.settings import RunSettings
from cage_torch.cli.terminal import Terminal
from cage_torch.errors import InputError, Unreachable, listed
from cage_torch.io.outputs import sha256_of
from cage_torch.io.source import input_file
from cage_torch.model.handling import Handling
from cage_torch.reporting.text import estimates_text, verdict_text
from cage_torch.study.folder import claim_folder, write_study
from cage_torch.study.result import Study


def job(config: DictConfig) -> None:
    hydra, settings = HydraConfig.get(), cast(RunSettings, OmegaConf.to_object(config))
    settings.data.where = filters_of(settings.data.where)
    folder = Path(hydra.runtime.output_dir)
    asked = Share(settings.device, settings.memory_gb)
    if hydra.mode != RunMode.MULTIRUN:
        try:
            Job(settings, folder).run(asked)
        finally:
            with suppress(OSError):
                folder.rmdir()  # Only if a mistake left it empty.
        return

    sweep = Path(hydra.sweep.dir)
    record = sweep_folder.JobRecord({"study": settings.model.name, **asdict(settings)}, number=hydra.job.num)
    record = replace(record, launch=sweep_folder.latest_launch(sweep).token)
    try:
        record.write(folder)
        started = Job(settings, folder)
        if sweep_folder.is_finished(folder, started.fingerprint()):
            started.console.say(f"Job {hydra.job.num} is already finished, with the same settings and data.")
        else:
            with share_of_machine(asked, hydra.launcher, sweep) as share:
                started.run(share)
        replace(record, status="done").write(folder)
    except Exception as error:  # One job's failure must not stop the others; the summary reports it.
        message = explain(error) if is_mistake(error) else repr(error)
        print(
            f"Job {hydra.job.num} failed: {message if is_mistake(error) else traceback.format_exc()}", file=sys.stderr
        )
        with suppress(InputError, OSError):
            replace(record, status="failed", error=message).write(folder)


class Job:
    """One run's settings and inputs. Its fingerprint is known before any work is done."""

    def __init__(self, settings: RunSettings, folder: Path) -> None:
        self.settings, self.folder, self.console, self.started = settings, folder, Terminal(), time.perf_counter()
        settings.evaluation.check()
        Handling(settings.validation.align, settings.validation.prevalence, prefix="validation.")  # It checks itself.
        self.paths = self._locate()
        named = [*self.paths, *listed(settings.data.samples), settings.validation.path, settings.validation.samples]
        named += [*listed(settings.data.gene_map), settings.validation.gene_map]
        self.inputs = [input_file(str(path)) for path in (*named, *settings.model.input_files) if path]

    def _locate(self) -> list[Path]:
        try:
            return sources.locate(self.settings.data, self.console)
        except Unreachable as error:
            overrides = HydraConfig.get().overrides.task
            kept = [each for each in overrides if not each.lstrip("+").startswith(("data", "validation"))]
            offline = shlex.join(["python", "-m", "cage_torch.run", *kept, "data=leukemia"])
            raise InputError(f"{error}\nTo run on the bundled cohort instead: {offline}") from error

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {str(path): sha256_of(path) for path in self.inputs}

    def fingerprint(self, *, with_shard: bool = True) -> str:
        """Equal for two runs only if their settings, data and program version are."""
        settings = asdict(self.settings)
        if not with_shard:
            del settings["evaluation"]["shard"]
        identity = [self.settings.model.name, settings, list(self.hashes.values()), __version__]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()

    def run(self, share: Share) -> None:
        settings, folder = self.settings, self.folder
        permutations = settings.evaluation.permutations != 0
        cohorts = len(self.paths) > 1 or settings.data.cohort is not None
        claim_folder(
            folder,
            settings.model,
            permutations=permutations,
            cohorts=cohorts,
            report=settings.report,
            inputs=self.inputs,
        )
        hires = settings.report and artist.is_worth_hiring()
        with artist.hired() if hires else nullcontext(artist.in_this_process) as begin_report:
            study = self._evaluate(share)
            written = write_study(
                study, folder, begin_report(study) if settings.report and not study.is_shard else None
            )
        shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
        where = f"Wrote {', '.join(path.name for path in written)}\n  in {shown}{os.sep}"
        if study.is_shard:
            plan = study.plan
            self.console.say(f"\nThis is shard {plan.shard} of {plan.shards}; cage_torch.report merges them.\n{where}")
        else:
            self.console.say(f"\n{estimates_text(study)}\n\n{where}\n\n{verdict_text(study.verdict)}")

    def _evaluate(self, share: Share) -> Study:
        settings = self.settings
        with ThreadPoolExecutor(1) as pool:
            hashing = pool.submit(lambda: self.hashes)
            cohorts = sources.load(settings.data, self.paths)
            hashing.result()
        question = sources.question_of(settings.data, settings.model)
        validation = sources.validation_of(settings.validation, settings.data, cohorts[0].genes, question.label)
        for number, path in enumerate(self.paths):
            cohorts[number] = replace(
                cohorts[number], origin=cohorts[number].origin | {"sha256": self.hashes[str(path)]}
            )
        reading = time.perf_counter() - self.started

        from cage_torch.study.evaluate import evaluate

        study = evaluate(
            sources.by_name(cohorts, self.paths),
            **asdict(question),
            **asdict(settings.evaluation),
            sensitivity=settings.decision.sensitivity,
            specificity=settings.decision.specificity,
            threshold=settings.decision.threshold,
            decision_prevalence=settings.decision.prevalence,
            experiment=settings.model,
            compare=settings.compare,
            seed=settings.seed,
            validation=validation,
            validation_label=settings.validation.label,
            validation_time=settings.validation.time,
            validation_event=settings.validation.event,
            align=settings.validation.align,
            prevalence=settings.validation.prevalence,
            allow_other_scale=settings.validation.allow_other_scale,
            device=share.device,
            memory_gb=share.memory_gb,
            console=self.console,
        )
        provenance = replace(
            study.provenance,
            settings=asdict(settings),
            input_sha256=self.hashes or study.provenance.input_sha256,
            fingerprint=self.fingerprint(),
            shard_family=self.fingerprint(with_shard=False),
            timings={"reading": round(reading, 3), **study.provenance.timings},
        )
        return replace(study, provenance=provenance)
