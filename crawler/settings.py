"""Every setting with its default. docs/settings.md says more.

`-s NAME=VALUE` overrides the variable `CRAWLER_NAME`, which overrides this file.
"""

from crawler import SOFTWARE as _SOFTWARE
from crawler.overrides import overrides as _overrides

# What to crawl
SEEDS = "seeds.txt"  # the seed list; `-a seeds=FILE` overrides it
CRAWL_DEPTH = 0  # link hops from a seed
CRAWL_SCOPE = "host"  # where links may lead: host, domain or prefix
CRAWL_EXCLUDE: list[str] = []  # regular expressions; a URL in which one is found is never fetched
PAGE_REQUISITES = False  # also fetch what a page needs to display, from any host
SITEMAPS = False  # also fetch the URLs in the sitemaps of the seeds' sites
SKIP_MACHINERY = True  # leave out links to edit, diff, login, reply, embed and API pages
SKIP_REPEATS = True  # sample sort orders, filters and empty calendar days once they bring nothing new
FOLLOW_PAGINATION = False  # the next page of a list costs no hop
WITHHOLD: list[str] = []  # regular expressions; such a URL is not fetched, and no command hands out its content
SITES: dict[str, dict[str, object]] = {}  # settings for one host or URL prefix
SITE_BUDGET = 100_000  # discovered URLs fetched per site and run
URLLENGTH_LIMIT = 2083  # a longer discovered URL is a trap
SEGMENT_REPEAT_LIMIT = 4  # so is one that has a path segment more often than this
ALLOWED_NETWORKS: list[str] = []  # CIDR ranges that may be fetched although not public

# Politeness
CONTACT = ""  # your URL or e-mail address, for the User-Agent and warcinfo
USER_AGENT = _SOFTWARE  # CONTACT is appended
ROBOTSTXT_OBEY = True
ROBOTSTXT_USER_AGENT = ""  # the name that is looked up in robots.txt, if not the one in USER_AGENT
DOWNLOAD_DELAY = 1.0  # seconds between the starts of two requests to a host
AUTOTHROTTLE_ENABLED = True  # wait longer for a host that is slow or errs
AUTOTHROTTLE_MAX_DELAY = 60.0
CONCURRENT_REQUESTS = 128
CONCURRENT_REQUESTS_PER_DOMAIN = 1
CONCURRENT_REQUESTS_PER_ADDRESS = 8  # shared by all the names on one IP address
MAX_HOST_WAIT = 300.0  # a host that asks for a longer wait carries over to a later run

# Fetching
COOKIES_ENABLED = True
COOKIES_FILE = ""  # a Netscape cookies.txt, for sites behind a login
COOKIES_KEEP = "needed"  # "all": send a page every cookie that the site's other pages have set
REFERER_ENABLED = True  # name the page that led to a URL, as a browser does
DEFAULT_REQUEST_HEADERS = {"Accept-Language": "en"}  # these win over ours, and None leaves a field out
RETRY_TIMES = 2  # further tries of a URL in one run
RETRY_BACKOFF = 5.0  # seconds before the first of them; it doubles
REDIRECT_MAX_TIMES = 20
REDIRECT_DEDUP_SIZE = 100_000  # entries in the LRU of redirect targets
DOWNLOAD_MAXSIZE = 1024**3  # a longer body is truncated
DOWNLOAD_TIMEOUT = 3600.0  # so is one that takes longer than this in all
DOWNLOAD_IDLE_TIMEOUT = 30.0  # seconds of silence, and seconds to connect
DOWNLOAD_MAX_HEAD_SIZE = 256 * 1024  # bytes of status line and header fields
PARSE_MAX_SIZE = 16 * 1024**2  # decoded bytes of a page that are searched for links or compared
NETWORK_OUTAGE_WAIT = 120.0  # seconds that an outage of our own resolver, network or proxy is waited out

# Pages that scripts build
RENDER = "off"  # always runs each HTML page in Chromium too, and auto only those that need it
RENDER_TIMEOUT = 30  # seconds for a page, and again for each of its #/ routes
RENDER_WAIT_FOR = ""  # a CSS selector; the page is not finished until it matches
RENDER_CLICK = ""  # a CSS selector; what it matches is clicked, again for as long as that brings more
RENDER_BROWSER = ""  # Chromium's path, if it is not on PATH
RENDER_SANDBOX = True  # False runs Chromium without its sandbox, as it always is for root

# Canonicals
CANONICAL_SCAN_BYTES = 65536  # how much of the decoded body is scanned
CANONICAL_DEDUP = "verified"  # off, verified or learned

# Recrawling
RECRAWL_INTERVAL = 604_800  # base seconds between fetches of a URL; 0 makes all but duplicates due
RECRAWL_MIN_FACTOR = 0.25  # the interval shrinks to this share of the base,
RECRAWL_MAX_FACTOR = 8.0  # and grows to this multiple; 1 and 1 make it fixed
RECRAWL_RULE = "rates"  # or "steps": halve an interval after a change, and else add half of it
RECRAWL_CHANGE = "content"  # what shortens an interval: a change of content, or of bytes
RECRAWL_UNLINKED = False  # True goes on fetching a URL that nothing links to any more
RECRAWL_MAX_FAILURES = 5  # failed runs in a row, after which a URL is gone
DUPLICATE_INTERVAL = 90 * 86_400  # seconds between fetches of a verified duplicate
REVISIT_MAX_AGE = 365 * 86_400  # no revisit refers to an older record; at 0 each run stands alone

# Changes
CONTENT_SELECTOR = ""  # a CSS selector: only what it matches is a page's content
CONTENT_IGNORE = ""  # a CSS selector: what it matches is no content
CONTENT_IGNORE_TEXT: list[str] = []  # regular expressions: what they match is no content
NOTIFY = ""  # Apprise URLs, which are told of changes, failures and what needs attention

# Archive and state
CRAWL_DIR = "data"  # holds state.sqlite3 and warc/
WARC_DEDUP = "best"  # per URL and run: best, chain, first or off
WARC_KEEP_CHUNKING = False  # True keeps chunk framing in the records
WARC_REVISIT_ANY_URL = False  # True stores a payload once, whatever its URL
WARC_REPLAY = False  # with the add-on: answer every request from the archive
WARC_PREFIX = "crawl"  # how file names start
WARC_MAX_SIZE = 10**9  # start a new file past this many bytes,
WARC_MAX_AGE = 3600.0  # or seconds
MIN_FREE_SPACE = 256 * 1024**2  # with fewer bytes free in CRAWL_DIR, the run stops
STATE_HISTORY_RUNS = 0  # runs whose captures the store lists; 0 for all

# Many cores and machines
WORKERS = 1  # processes that one command shares its sites among
STATE_URL = ""  # postgresql://… in place of SQLite
STATE_OUTAGE_WAIT = 120.0  # seconds that a database outage is waited out
WARC_STORE = ""  # s3://bucket/prefix, where finished files go
WARC_STORE_WAIT = 120.0  # seconds that failing uploads are retried at the end of a run
CRAWL_SHARD = "0/1"  # this process's share of the sites, INDEX/COUNT
SHARD_WAIT = 10.0  # seconds that a shard with no work waits for one that is missing

# Monitoring
LOG_LEVEL = "INFO"  # DEBUG adds a line per URL, and Scrapy's own log
LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
LOG_JSON = False  # log JSON lines
LOGSTATS_INTERVAL = 30.0  # seconds between progress lines, away from a terminal
METRICS_FILE = ""  # a file for Prometheus's textfile collector
METRICS_PUSH_URL = ""  # a Pushgateway

# Your own components. They are merged with the crawler's, which engine/wiring.py lists.
DOWNLOADER_MIDDLEWARES: dict[str, int | None] = {}
ITEM_PIPELINES: dict[str, int | None] = {}
EXTENSIONS: dict[str, int | None] = {}

globals().update(_overrides())
