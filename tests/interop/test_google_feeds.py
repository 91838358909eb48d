"""What Google's feed and checkout expect of a catalog."""

import csv
import gzip
import http.server
import io
import threading

import pytest
from listed_shop import Client, cart, outcome
from person import Page, addressed

FEED = """id,title,price,availability,link,image_link,merchant_item_id,consumer_notice,native_commerce
saw,Saw,20.00 EUR,in_stock,https://shop.example/saw,https://shop.example/saw.jpg,SAW-1,safety_warning:Sharp teeth,TRUE
axe,Axe,30.00 EUR,in_stock,https://shop.example/axe,https://shop.example/axe.jpg,,,FALSE:TRUE
kit,Kit,40.00 EUR,preorder,https://shop.example/kit,https://shop.example/kit.jpg,,,TRUE
"""


@pytest.fixture
def shop(agent):
    (agent.shop.folder / "products.csv").write_text(FEED)
    return agent.shop.start()


def test_a_checkout_takes_the_merchant_item_id_and_shows_the_consumer_notice(agent, shop):
    checkout = agent.create(addressed("SAW-1"))
    assert outcome(checkout) == "ready_for_complete"
    (notice,) = (each for each in checkout["messages"] if each.get("presentation") == "disclosure")
    assert notice["content"] == "Sharp teeth" and "Sharp teeth" in Page(checkout["continue_url"]).text


def test_the_feed_offers_googles_checkout_only_where_google_allows_it(agent, shop):
    assert agent.create(cart("axe"))["line_items"][0]["item"]["price"] == 3000
    rows = list(csv.DictReader(io.StringIO(Page(f"{shop.url}/feed.tsv").html), delimiter="\t"))
    (column,) = (name for name in rows[0] if name.startswith("native_commerce"))
    assert {row["id"]: row[column].lower() for row in rows} == {"saw": "true", "axe": "false", "kit": "false"}


def test_catalog_check_warns_of_what_google_refuses(shop):
    (shop.folder / "long.csv").write_text(FEED.replace("\nsaw,", f"\n{'s' * 58},"))
    said = shop.run("catalog", "check", "long.csv", with_errors=True)
    assert "more than 50 characters" in said and "availability_date" in said


def test_a_compressed_feed_is_called_that(shop):
    class Packed(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(gzip.compress(FEED.encode()))

    with http.server.HTTPServer(("127.0.0.1", 0), Packed) as feed:
        threading.Thread(target=feed.handle_request, daemon=True).start()
        shop.tables = shop.tables.replace("products.csv", f"http://127.0.0.1:{feed.server_port}/")
        shop.write_config()
        assert "compressed" in shop.run("catalog", "check", status=2)


LATIN = "id,title,price,availability\nhat,Mütze,20.00 EUR,in_stock\n"
LATIN_XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<rss xmlns:g="http://base.google.com/ns/1.0"><channel><item><g:id>hat</g:id><title>Mütze</title>
<g:price>20.00 EUR</g:price><g:availability>in_stock</g:availability></item></channel></rss>
"""


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (LATIN.encode("latin-1"), "text/csv; charset=ISO-8859-1"),
        (LATIN_XML.encode("latin-1"), "application/xml"),
        # A label that is out of date must not garble text that is UTF-8.
        (LATIN_XML.encode(), "application/xml; charset=ISO-8859-1"),
    ],
    ids=["charset", "declaration", "stale"],
)
def test_a_feed_is_read_in_the_encoding_that_it_declares(shop, body, content_type):
    class Feed(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", content_type)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Feed) as feed:
        threading.Thread(target=feed.serve_forever, daemon=True).start()
        shop.tables = shop.tables.replace("products.csv", f"http://127.0.0.1:{feed.server_port}/")
        title = Client(shop.start()).create(cart("hat"))["line_items"][0]["item"]["title"]
        feed.shutdown()
    assert title == "Mütze"
