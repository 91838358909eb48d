"""AP2 as a platform that is written from UCP's text sends it, under a live key's rules."""

import pathlib

from ap2_shop import PUBLIC_URL, Ap2Client, bank, buyer, configure, live_shop  # noqa: F401
from bank import completion
from chains import Mint, Sale, key
from helpers import libfaketime
from listed_shop import cart, outcome
from stripe_stand_in import CARD_TOKEN, TOKEN
from ucp_platform import Platform, reattached

REPOSITORY = pathlib.Path(__file__).parents[2]
GOOGLE_PAY = 'google_pay = {merchant_id = "BCR1", publishable_key = "pk_live_1"}'


def signing_as(platform, **claims):
    mint = Mint()
    mint.authority, mint.root_header, mint.root_claims = key(platform), {"kid": f"{platform}-1"}, claims
    return mint


def test_the_payment_mandate_is_the_token_whatever_its_type(buyer, stripe):
    for kind in ("PAYMENT_GATEWAY", "card", "token", "ap2_payment_mandate"):
        assert buyer.pay("two-hop", kind=kind) == "completed"
    assert [post[TOKEN] for post in stripe.posts] == ["spt_1"] * 4
    sale = buyer.sale()
    assert buyer.present(sale, [Mint().pair("direct", sale)[0], "spt_1"]) == "mandate_required"


def test_a_token_beside_the_mandate_is_charged_if_it_is_issued_for_this_seller(buyer, stripe):
    configure(buyer.shop, rail=GOOGLE_PAY)
    sale = buyer.sale("card-1")
    chains = Mint().pair("direct", sale)
    assert buyer.present(sale, chains) == "instrument_not_accepted"
    for refused in ({"token": "pm_saved"}, {"token": "anything"}, {"token": "spt_secret", "instrument": "card-2"}):
        assert buyer.present(sale, chains, **refused) == "instrument_not_accepted"
    assert stripe.posts == []

    stripe.faults.append({"status": "canceled"})
    assert buyer.present(sale, chains, token="spt_declined") == "payment_declined"
    assert [buyer.present(sale, chains, token="spt_secret") for _ in range(2)] == ["completed"] * 2
    assert [post[TOKEN] for post in stripe.posts] == ["spt_declined", "spt_secret"]
    assert "Only the caller's word ties it to that instrument." in buyer.dispute()
    assert "spt_secret" not in (buyer.shop.folder / "dispute.json").read_text() + buyer.shop.log() + str(
        buyer.shop.replies
    )

    assert (
        buyer.pay("D", Mint().credential(), instrument="card-1", token='{"id": "tok_1"}', handler="google_pay")
        == "completed"
    )
    assert stripe.posts[-2][CARD_TOKEN] == "tok_1"
    assert buyer.pay("direct") == "completed" and "caller's word" not in buyer.dispute()


def test_a_platform_signs_mandates_only_where_it_is_listed_so_and_for_its_own_checkouts(buyer):
    assert buyer.pay("direct", mint=signing_as("platform")) == "issuer_untrusted"
    configure(buyer.shop, platform='signs_mandates = true\nreceipt_reference = "sdk"', rival="signs_mandates = true")
    for form, claims in [("direct", {}), ("two-hop", {"iss": "https://platform.test"}), ("direct", {"iss": "A name"})]:
        assert buyer.pay(form, mint=signing_as("platform", **claims)) == "completed"
    assert "https://platform.test/ itself approved how to pay" in buyer.dispute()
    assert buyer.pay("direct", mint=signing_as("platform", iss="https://provider.test")) == "issuer_untrusted"
    assert Ap2Client(buyer.shop, "rival").pay("direct", mint=signing_as("platform")) == "issuer_untrusted"
    forged = signing_as("platform")
    forged.authority = key("stranger")
    assert [buyer.pay("direct", mint=forged), buyer.pay("direct")] == ["mandate_invalid", "completed"]


class TestOnLoopback:
    """Where a stranger's profile can be fetched."""

    def test_a_strangers_profile_is_no_authority_and_its_checkout_is_not_a_platforms_own(self, shop, tmp_path):
        (tmp_path / "products.csv").write_text("id,title,price\nmug,Mug,12.50\n")
        with Platform() as listed, Platform() as stranger:
            shop.tables = '[catalog]\nproducts = "products.csv"\n'
            shop.tables += f'[[platforms]]\nprofile_url = "{listed.profile_url}"\nsigns_mandates = true\n'
            shop.tables += "max_daily_amount = 999.00\n"
            shop.start()

            def buy(maker, platform):
                made, mint = maker.discover(shop.url).call("create_checkout", arguments=cart()), signing_as("platform")
                mint.authority = type(mint.agent)(platform.key.get_op_key("sign"))
                sent = completion(mint.pair("direct", Sale(reattached(made), shop.url)), handler="simulation")
                return outcome(platform.discover(shop.url).call("complete_checkout", made["id"], sent))

            assert [buy(listed, listed), buy(stranger, stranger)] == ["completed", "issuer_untrusted"]
            stranger.signs = False
            assert buy(stranger, listed) == "issuer_untrusted"
            listed.shutdown()
            stranger.shutdown()

    def test_an_unknown_kid_costs_a_broken_platform_one_fetch_and_not_its_profile(self, shop, tmp_path):
        (tmp_path / "products.csv").write_text("id,title,price\nmug,Mug,12.50\n")
        clock = tmp_path / "clock"
        clock.write_text("+0")
        shop.environment |= {
            "LD_PRELOAD": libfaketime(),
            "FAKETIME_TIMESTAMP_FILE": str(clock),
            "FAKETIME_NO_CACHE": "1",
        }
        with Platform() as platform:
            shop.tables = '[catalog]\nproducts = "products.csv"\n'
            shop.tables += f'[[platforms]]\nprofile_url = "{platform.profile_url}"\nsigns_mandates = true\n'
            shop.tables += "max_daily_amount = 999.00\n"
            made = platform.discover(shop.start().url).call("create_checkout", arguments=cart())
            fetches = []
            platform.profile = lambda: fetches.append("broken")
            clock.write_text("+70")

            def buy(mint):
                sent = completion(mint.pair("direct", Sale(reattached(made), shop.url)), handler="simulation")
                return outcome(platform.call("complete_checkout", made["id"], sent))

            own = signing_as("platform")
            own.authority = type(own.agent)(platform.key.get_op_key("sign"))
            assert [buy(Mint()), buy(Mint()), buy(own)] == ["issuer_untrusted", "issuer_untrusted", "completed"]
            assert len(fetches) == 1
            platform.shutdown()


def test_a_payment_hop_may_address_only_those_whom_its_authority_lists(buyer):
    def pay(payment_to, checkout_to=PUBLIC_URL, for_another=False):
        sale, mint = buyer.sale(), Mint()
        opened, sale.aud = mint.opened("two-hop", sale), checkout_to
        chains = mint.close(opened, sale, payment_to)
        if for_another:
            chains[1] = mint.close(opened, buyer.sale(), payment_to)[1]
        return buyer.present(sale, chains)

    provider = ("credential-provider", "its-own-nonce")
    assert pay(provider) == "authorization_denied"
    configure(buyer.shop, provider=f'payment_audiences = ["credential-provider", "{PUBLIC_URL}"]')
    assert pay(provider) == "completed"
    assert 'addressed to "credential-provider"' in buyer.dispute()
    assert [pay(("another", "1")), pay(provider, checkout_to="credential-provider")] == ["authorization_denied"] * 2
    assert [pay(provider, for_another=True), pay((PUBLIC_URL, "1"))] == ["mandate_quote_mismatch"] * 2
