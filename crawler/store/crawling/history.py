"""Dropping from the store what only tells of old runs. The WARC files and their indexes keep every capture."""

from crawler.parse.link import Kind
from crawler.store.database import Database

REFERENCE_BYTES = 6  # of its original's ID that a revisit keeps; a chance match only keeps a capture too many
_LEAST_YIELDS = 3  # runs; the report compares that many
_LEAST_TALLIES = 100

# What a URL's row rests on stays. So does its newest revisit, which says when the page was last confirmed, and its
# newest one with a 2xx head, which may carry an opt-out.
_NEWER = (
    "SELECT 1 FROM captures AS newer WHERE newer.key = captures.key AND newer.revisit = 1 AND newer.at > captures.at"
    " AND (newer.http_status <> 304 OR captures.http_status = 304)"
)
# So does each capture with which a site's robots.txt or tdmrep.json changed, since `text` asks what it said back then.
_SAYS = "CASE WHEN {0}.http_status < 300 OR {0}.revisit = 1 THEN 200 ELSE {0}.http_status END"
_TURNING_POINT = f"""EXISTS (SELECT 1 FROM urls WHERE urls.key = captures.key AND (
        kind = {Kind.ROBOTS.value} OR substr(url, length(url) - 10) IN ('/robots.txt', 'tdmrep.json')
    ) AND (captures.revisit = 0 AND captures.http_status < 300 OR {_SAYS.format("captures")} <> COALESCE((
        SELECT {_SAYS.format("earlier")} FROM captures AS earlier
        WHERE earlier.key = captures.key AND earlier.at < captures.at ORDER BY earlier.at DESC LIMIT 1), 404)))"""
_OLD_REVISITS = f"""DELETE FROM captures WHERE run <= ? AND revisit = 1 AND NOT {_TURNING_POINT} AND NOT EXISTS (
    SELECT 1 FROM urls WHERE urls.key = captures.key
    AND (capture = record OR at >= original_at AND NOT EXISTS ({_NEWER})))"""

# A revisit from format 1 does not say which response it refers to, so all before it that might be the one stay.
_UNUSED = f"""run <= ? AND revisit = 0 AND NOT {_TURNING_POINT}
    AND NOT EXISTS (SELECT 1 FROM urls WHERE urls.key = captures.key AND (capture = record OR original = record))
    AND NOT EXISTS (SELECT 1 FROM captures AS later WHERE later.key = captures.key AND later.revisit = 1
        AND later.refers_to IS NULL AND later.run >= captures.run AND captures.http_status BETWEEN 200 AND 299)"""
_OLD_RESPONSES = f"""DELETE FROM captures WHERE {_UNUSED} AND substr(record, 1, {REFERENCE_BYTES}) IN (
    SELECT substr(record, 1, {REFERENCE_BYTES}) FROM captures WHERE run <= ? AND revisit = 0
    EXCEPT SELECT refers_to FROM captures WHERE refers_to IS NOT NULL
    EXCEPT SELECT substr(original, 1, {REFERENCE_BYTES}) FROM urls WHERE original_url IS NOT NULL)"""
_OLD_PAYLOADS = "DELETE FROM payloads WHERE record IN (SELECT record FROM payloads EXCEPT SELECT record FROM captures)"
_OLD_ANSWERS = """DELETE FROM answers WHERE run <= ?
    AND NOT EXISTS (SELECT 1 FROM captures WHERE captures.key = answers.key AND captures.record = answers.record)"""
_OLD_RENDERINGS = """DELETE FROM renderings WHERE run <= ?
    AND NOT EXISTS (SELECT 1 FROM urls WHERE urls.key = renderings.key AND rendering = record)"""


def drop_until(db: Database, last: int, current: int) -> int:
    """Drop the history of the runs up to `last`, within a transaction. Returns how many captures stay listed."""
    db.query(_OLD_REVISITS, [last])
    db.query(_OLD_RESPONSES, [last, last])
    if db.query("SELECT 1 FROM payloads LIMIT 1"):
        db.query(_OLD_PAYLOADS)
    db.query(_OLD_ANSWERS, [last])
    db.query(_OLD_RENDERINGS, [last])
    db.query("DELETE FROM changes WHERE run <= ?", [last])
    db.query("DELETE FROM yields WHERE run <= ?", [min(last, current - _LEAST_YIELDS)])
    db.query("DELETE FROM parts WHERE run <= ?", [min(last, current - _LEAST_TALLIES)])
    return int(db.value("SELECT COUNT(*) FROM captures"))
