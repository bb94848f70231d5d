"""Users' components that make requests of their own, as Scrapy's manual teaches. The setting ASKS lists the URLs."""

import asyncio

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest

from support.components import note


class _Asker:
    def __init__(self, crawler):
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def ask(self):
        for url in self.crawler.settings.getlist("ASKS"):
            try:
                response = await self.crawler.engine.download_async(Request(url, meta={"own": True}))
            except IgnoreRequest as refusal:
                note(f"{url} refused: {refusal}")
            else:
                note(f"{url} gave {response.text}")


class InProcessRequest(_Asker):
    async def process_request(self, request):
        if request.url.endswith("/first"):
            await self.ask()


class InProcessResponse(_Asker):
    async def process_response(self, request, response):
        if request.url.endswith("/first"):
            await self.ask()
        return response


class InPipeline(_Asker):
    async def process_item(self, item):
        if item.url.endswith("/first"):
            await self.ask()
        return item


class AtOpening(_Asker):
    def __init__(self, crawler):
        super().__init__(crawler)
        crawler.signals.connect(self.ask, signals.spider_opened)


class SharedLogin(_Asker):
    """Every request but its own waits for the one login, and so does that for robots.txt."""

    login = None

    async def process_request(self, request):
        if "own" not in request.meta:
            self.login = self.login or asyncio.ensure_future(self.ask())
            await self.login


class LoginInPipeline(_Asker):
    """Every item waits for the one login."""

    login = None

    async def process_item(self, item):
        self.login = self.login or asyncio.ensure_future(self.ask())
        await self.login
        return item


class ForEachItem(_Asker):
    """As a pipeline that posts each item to an API."""

    async def process_item(self, item):
        await self.ask()
        return item
