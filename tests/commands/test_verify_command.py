import gzip
import json

from commands.tampering import add_rendering, flip, store_of, unlist_old_captures

from crawler.archive.faults import Unreadable
from crawler.archive.storage.storage import Storage


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sound_archive_is_read_whole_and_left_alone(own_copy):
    before = snapshot(own_copy.dir)
    assert own_copy.command("verify").stdout.startswith(f"No faults: read {len(own_copy.records())} records in 2 files")
    assert snapshot(own_copy.dir) == before


def test_each_damaged_record_is_named_and_fetched_anew(story, own_copy, tmp_path):
    urls = [story.site("/same"), story.site("/tagged")]
    captures = own_copy.captures()
    for original, _ in map(captures.get, urls):
        flip(own_copy.dir / "warc" / original.file, original.offset + 60)
    earlier = set(own_copy.files())

    lines = own_copy.command("verify", expect=1).stdout.splitlines()
    places = {f"{record.file}: offset {record.offset}" for url in urls for record in captures[url]}
    assert {": ".join(line.split(": ")[:2]) for line in lines[:-2]} == places
    assert "2 URLs" in lines[-1]
    assert "is damaged at offset" in own_copy.command("wacz", "-o", tmp_path / "a.wacz", expect=1).stderr
    assert list(tmp_path.glob("*.*")) == list(tmp_path.glob(".*")) == []

    assert "Requeued 2 URLs" in own_copy.command("verify", "--requeue", expect=1).stdout
    own_copy.run()
    assert "No URL's current state rests" in own_copy.command("verify", expect=1).stdout
    for path in earlier:
        path.unlink()
    assert {url: [each.type for each in own_copy.captures()[url]] for url in urls} == {
        url: ["response"] for url in urls
    }


def test_a_missing_file_is_given_up(own_copy):
    first = own_copy.files()[0]
    first.unlink()
    assert f"{first.name}: the file is missing" in own_copy.command("verify", "--requeue", expect=1).stdout
    own_copy.run()
    assert "1 file given up as lost" in own_copy.command("verify").stdout


def test_faults_that_gzip_does_not_see(story, own_copy):
    first, second = own_copy.files()
    last = [record for record in own_copy.records() if record.type in ("response", "revisit")][-1]
    second.write_bytes(second.read_bytes()[: last.offset])

    index = first.with_name(first.name.replace(".warc.gz", ".cdxj"))
    dropped, a, b, *rest = index.read_text().splitlines(keepends=True)
    index.write_text("".join([b, a, "stray line\n", *rest]))

    stray = first.with_name("stray.warc.gz")
    stray.write_bytes(gzip.compress(b"WARC/1.1\r\nWARC-Block-Digest: sha1:A\r\nContent-Length: 1\r\n\r\nx\r\n\r\n"))

    with store_of(own_copy) as db:
        where = "WHERE key = (SELECT key FROM urls WHERE url = ?) AND run = 1"
        db.execute(f"UPDATE captures SET start = start + 1 {where}", [story.site("/changing")])
        db.execute(f"DELETE FROM captures {where}", [story.site("/copy")])
        db.execute("UPDATE urls SET digest = zeroblob(20) WHERE url = ?", [story.site("/same")])

    text = own_copy.command("verify", expect=1).stdout
    for line in (
        f"{second.name}: offset {last.offset}: the file ends here",
        f"{index.name}: offset {len(b)}: this line is out of order",
        f"{index.name}: offset {len(a + b)}: this line matches no record",
        f"{first.name}: offset {json.loads(dropped.split(' ', 2)[2])['offset']}: the record is not in {index.name}",
        "stray.warc.gz: offset 0: the block does not match its digest",
        "stray.cdxj: the index is missing",
        f"the state points here, but that record is not here ({story.site('/changing')})",
        "the state has no place for record",
        f"the state has another digest for it ({story.site('/same')})",
    ):
        assert line in text


def test_old_captures_need_not_be_listed(story, own_copy):
    unlist_old_captures(own_copy)
    assert own_copy.command("verify").stdout.startswith("No faults")

    # The index still says where the next capture starts, so the originals behind the damage are seen to be sound.
    damaged = own_copy.captures()[story.site("/changing")][0]
    flip(own_copy.dir / "warc" / damaged.file, damaged.offset + 60)
    fault, total, advice = own_copy.command("verify", expect=1).stdout.splitlines()
    assert fault.startswith(f"{damaged.file}: offset {damaged.offset}") and fault.endswith(f"({damaged.url})")
    assert total.startswith("1 fault") and "No URL's current state" in advice


def test_a_file_that_cannot_be_read_now_is_not_given_up(own_copy, monkeypatch):
    first, open_file = own_copy.files()[0], Storage.open

    def refuse(storage, file, *args, **options):
        if file.name == first.name:
            raise Unreadable("it is in Glacier")
        return open_file(storage, file, *args, **options)

    before = own_copy.state()
    with monkeypatch.context() as patch:
        patch.setattr(Storage, "open", refuse)
        fault, total, _ = own_copy.command("verify", "--requeue", expect=1).stdout.splitlines()
    assert fault == f"{first.name}: it is in Glacier" and "in 1 file" in total
    assert own_copy.state() == before
    assert "in 2 files" in own_copy.command("verify").stdout


def test_rendered_words_are_checked(story, own_copy):
    url = story.site("/same")
    path, span = add_rendering(own_copy, url)
    assert own_copy.command("verify").stdout.startswith("No faults")
    flip(path, span.start + 60)
    fault, _, advice = own_copy.command("verify", expect=1).stdout.splitlines()
    assert fault.startswith(f"{path.name}: offset {span.start}") and fault.endswith(f"({url})")
    assert "To fetch 1 URL again" in advice
