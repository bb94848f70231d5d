"""`crawl seeds`: Scrapy's command, with exit statuses that tell the truth and a stop that keeps its deadline."""

import argparse
import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from itertools import zip_longest
from types import FrameType
from typing import Any

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.exceptions import UsageError
from scrapy.utils.conf import feed_process_params_from_cli

from crawler.archive.stop import Stop
from crawler.cli import BaseCommand, reading
from crawler.config import Config, Shard
from crawler.crawl.job import Job
from crawler.engine.assembly import seeds_session_of
from crawler.engine.refusals import doubts, refuse_replaced
from crawler.engine.workers.supervisor import Supervisor, own_share
from crawler.engine.workers.worker import Worker
from crawler.errors import BadInput, CrawlError
from crawler.report import notices, watching
from crawler.report.ending import Ending
from crawler.report.monitoring import logs, monitoring
from crawler.report.summary import run_summary, summary_text
from crawler.text import duration, iso_seconds

logger = logging.getLogger(__name__)

STOP_DEADLINE = 18.0


class Command(BaseCommand):
    def __init__(self) -> None:
        super().__init__()
        self._stop: Stop | None = None  # once the archive is open
        self._signal = 0
        self._logs_errors = False

    def syntax(self) -> str:
        return "seeds [-a seeds=FILE] [-o FILE] [options]"

    def short_desc(self) -> str:
        return "Fetch what is due, and archive it"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-a", dest="arguments", action="append", default=[], metavar="seeds=FILE", help="the seed list")
        add("-o", "--output", action="append", metavar="FILE", help="append an item for each capture to FILE")
        add("-O", "--overwrite-output", action="append", metavar="FILE", help="the same, replacing FILE")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        config = self._configure(args, opts)
        gc.freeze()  # the modules stay, and workers can share their memory as long as no collection touches it
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        ending = self._crawl(config) if config.workers == 1 else self._supervise(config)
        summaries: list[dict[str, Any]] = []
        telling = Stop(config.crawl_dir)
        with telling:
            if ending.saved:
                with reading(config) as db:
                    summaries = [run_summary(db, config, run) for run in ending.runs]
                    watching.warn(db, config)
                self._tell(config, summaries, ending)
        error = ending.error or telling.error
        status = error.status if error else 128 + self._signal if self._signal else 0
        if error:
            self.complain(error)
        if config.workers > 1:
            summaries = [own_share(summary, config.crawl_shard) for summary in summaries]
        monitoring.publish(config, summaries, status, str(error) if error else None)
        notices.send(config, [each["run"] for each in summaries if each["ended_at"]], error)
        return status

    def _configure(self, args: list[str], opts: argparse.Namespace) -> Config:
        if args != ["seeds"]:
            raise BadInput("the one spider is `seeds`: run `crawl seeds`")
        settings = self.settings
        for argument in opts.arguments:
            name, _, value = argument.partition("=")
            if name != "seeds":
                raise BadInput(f"unknown spider argument {name}: the one argument is `-a seeds=FILE`")
            settings.set("SEEDS", value, "cmdline")
        if opts.output or opts.overwrite_output:
            try:
                feeds = feed_process_params_from_cli(settings, opts.output, overwrite_output=opts.overwrite_output)
            except UsageError as error:
                raise BadInput(" ".join(str(error).split())) from None
            settings.set("FEEDS", feeds, "cmdline")
        config = Config.from_settings(settings)
        refuse_replaced(config, settings)
        # Scrapy reads some of these too, and accepts fewer spellings.
        for name, value in vars(config).items():
            if isinstance(value, int | float):
                settings.set(name.upper(), value, "cmdline")
        notices.check(config)
        self._start_logging(config)
        for doubt in doubts(config, settings):
            logger.warning("%s", doubt)
        return config

    def _start_logging(self, config: Config) -> None:
        settings = self.settings
        settings.set("LOG_INSTALL_ROOT_HANDLER", False, "cmdline")
        try:
            enabled, append = settings.getbool("LOG_ENABLED"), settings.getbool("LOG_FILE_APPEND")
        except ValueError as error:
            raise BadInput(f"LOG_ENABLED or LOG_FILE_APPEND: {error}") from None
        logs.install(config, enabled, settings["LOG_FILE"], append, settings["LOG_FORMAT"], settings["LOG_DATEFORMAT"])
        self._logs_errors = bool(config.log_json or settings["LOG_FILE"])

    def _supervise(self, config: Config) -> Ending:
        def work(worker: Worker, shard: Shard) -> Ending:
            self._stop = None
            self.settings.update({"CRAWL_SHARD": shard, "LOGSTATS_INTERVAL": 0}, "cmdline")
            return self._crawl(config, worker)

        self._stop = Stop(config.crawl_dir)
        return Supervisor(config, self._stop, work).run()

    def _crawl(self, config: Config, worker: Worker | None = None) -> Ending:
        job: Job | None = None

        def opened() -> None:
            nonlocal job
            job = seeds_session_of(crawler).job
            self._stop = job.archive.stop
            has_contact = config.contact or "@" in config.user_agent or "://" in config.user_agent
            if not has_contact and job.runs:
                logger.warning(
                    "no contact in the User-Agent: set CONTACT to your URL or e-mail address, for site owners"
                )
            gc.freeze()  # what exists by now stays

        starting = Stop(config.crawl_dir)
        with starting:
            process = AsyncCrawlerProcess(self.settings)
            crawler = process.create_crawler("seeds")
            crawler.signals.connect(opened, signals.spider_opened)
            crawl = process.crawl(crawler, worker=worker.name if worker else "0", teammate=worker, run_by_command=True)
            process.start(install_signal_handlers=False)
            if error := crawl.exception():
                cause = f"cannot start the crawl: {type(error).__name__}: {error}"
                raise error if isinstance(error, CrawlError) else BadInput(cause)
        if starting.error or job is None:
            return Ending(error=starting.error)
        stop = job.archive.stop
        budget = str(crawler.stats.get_value("finish_reason") or "").upper() if stop.reason == "budget" else None
        return Ending(job.runs, job.next_due, stop.error, stop.reason != "fault", budget, bool(self._signal))

    def _tell(self, config: Config, summaries: list[dict[str, Any]], ending: Ending) -> None:
        if ending.budget:
            logger.info("the budget is spent (%s): what is left goes first next time", ending.budget)
        due = ending.next_due
        texts = [summary_text(summary, config.warc_store or str(config.warc_dir)) for summary in summaries]
        if not summaries:
            when = f" The next URL is due at {iso_seconds(due)}, in {duration(due - time.time())}." if due else ""
            texts = [f"Nothing is due.{when} To fetch now, add -s RECRAWL_INTERVAL=0."]
        feeds_stdout = any(str(uri).startswith("stdout:") for uri in self.settings.getdict("FEEDS"))
        for text, summary in zip_longest(texts, summaries):
            if config.log_json:
                logger.info(text.partition("\n")[0], extra={"data": {"summary": summary}})
            else:
                with suppress(BrokenPipeError):  # A reader that has left, as `head` does, is no fault of the crawl.
                    print(text, file=sys.stderr if feeds_stdout else sys.stdout, flush=True)

    def complain(self, error: CrawlError) -> None:
        if self._logs_errors:
            logger.error("%s", error)
        if not self._logs_errors or self.settings["LOG_FILE"]:
            super().complain(error)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._stop is None:  # still preparing, which can be left at any point
            os._exit(128 + number)
        if not self._signal:
            self._signal = number
            self._stop.request("signal")
            # Leaving at any instant loses nothing that the next start cannot repair or fetch.
            deadline = threading.Timer(STOP_DEADLINE, os._exit, [128 + number])
            deadline.daemon = True
            deadline.start()
        elif number == signal.SIGINT and sys.stderr.isatty():
            os._exit(128 + number)
