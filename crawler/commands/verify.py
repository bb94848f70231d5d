"""`verify`: prove the archive sound, or name each fault."""

import argparse
from contextlib import ExitStack, closing

from crawler.archive.storage.storage import Storage
from crawler.cli import BaseCommand, no_arguments, reading
from crawler.config import Config
from crawler.text import counted, printable, size


class Command(BaseCommand):
    def syntax(self) -> str:
        return "[--requeue] [options]"

    def short_desc(self) -> str:
        return "Check every record, index and pointer of the archive"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--requeue", action="store_true", help="make the URLs that rest on a faulty record due")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        from crawler.archive.commit.requeue import holding_crawl, requeue
        from crawler.archive.verify import Audit
        from crawler.progress import track
        from crawler.store.scratch.audit_notes import AuditNotes

        no_arguments(args)
        config, faults = Config.from_settings(self.settings), 0
        with ExitStack() as stack:
            db = stack.enter_context(reading(config))
            writer = stack.enter_context(holding_crawl(config)) if opts.requeue else None
            notes = stack.enter_context(AuditNotes.open())
            audit = Audit(db, notes, Storage(config), config.warc_dir)
            self.exitcode = 1  # if the reader of our output leaves early, nothing is proven
            for fault in stack.enter_context(closing(audit.faults(track))):
                faults += 1
                print(printable(str(fault)), flush=True)
            if writer:
                requeue(writer, audit.unsound_records(), audit.missing)
        read = f"{counted(audit.records, 'record')} in {counted(audit.files, 'file')}, {size(audit.bytes)}"
        print(f"{counted(faults, 'fault') if faults else 'No faults'}: read {read}.")
        if audit.lost:
            print(f"Passed over {counted(audit.lost, 'file')} given up as lost before.")
        if audit.unreadable:
            print(f"Could not read {counted(len(audit.unreadable), 'file')}: nothing is given up or requeued for that.")
        if audit.strays:
            print(f"The state store does not know {audit.strays:,} of the files.")
        if audit.affected:
            affected = counted(audit.affected, "URL")
            print(f"Requeued {affected}." if writer else f"To fetch {affected} again, run `verify --requeue`.")
        elif faults and not audit.unreadable:
            print("No URL's current state rests on a faulty record.")
        return 1 if faults else 0
