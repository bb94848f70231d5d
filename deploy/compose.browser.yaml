# With RENDER: docker compose -f deploy/compose.yaml -f deploy/compose.browser.yaml run --rm crawler
services:
  crawler:
    image: warc-crawler:browser
    build:
      context: ..
      target: browser
    environment:
      CRAWLER_RENDER: auto
      # Chromium's own sandbox needs user namespaces, which this container lacks. The container is the wall in its place.
      CRAWLER_RENDER_SANDBOX: "False"
    mem_limit: 3g # the crawler fits its tabs to this
