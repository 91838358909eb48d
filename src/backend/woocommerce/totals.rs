//! Converts the amounts of a WooCommerce cart into lines that add up exactly to its total.
//!
//! WooCommerce rounds each line, and not each unit. If a line's amount does not divide by its quantity, the unit price
//! is rounded up, and the odd cents become a discount.

use counterfoil_verify::money::{Currency, Money};
use counterfoil_verify::text::quoted;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive as _;

use super::carts::Question;
use super::settings::Settings;
use super::wire::label;
use super::wire::{self, CartItem, Number, Rate};
use crate::backend::remote::{ItemFigures, share_among_lines};
use crate::model::{Cart, Delivery, Destination, Discount, Field, Message, PricedCart, Text, apportion};

/// A WooCommerce cart, read in the currency's minor units.
pub(super) struct Totals<'a> {
    cart: &'a wire::Cart,
    question: &'a Question,
    settings: &'a Settings,
    /// How many minor units WooCommerce's last decimal is worth.
    scale: u64,
}

impl<'a> Totals<'a> {
    /// Returns `None` if the cart has anything but the goods that were asked for, such as a fee or a free gift.
    pub fn of(
        cart: &'a wire::Cart,
        question: &'a Question,
        settings: &'a Settings,
        currency: Currency,
    ) -> Option<Self> {
        let asked = question.items.iter().map(|item| (item.id, item.quantity));
        let is_as_asked = cart.items.iter().map(|item| (item.id, item.quantity.count())).eq(asked)
            && cart.totals.total_fees.0.is_none_or(|fees| fees.is_zero())
            && cart.totals.currency_code == currency.code();
        let scale = 10_u64.pow(currency.exponent().checked_sub(cart.totals.currency_minor_unit)?);
        is_as_asked.then_some(Self { cart, question, settings, scale })
    }

    fn minor(&self, amount: Number) -> u64 {
        amount.count().saturating_mul(self.scale).min(Money::MAX_MINOR)
    }

    /// Returns a net amount as the buyer sees it: with its tax, if the shop's prices include tax.
    fn shown(&self, net: Number, tax: Number) -> u64 {
        self.minor(net) + if self.settings.prices_include_tax { self.minor(tax) } else { 0 }
    }

    fn item(&self, id: &str) -> Option<&'a CartItem> {
        self.cart.items.get(self.question.items.iter().position(|asked| asked.item == id)?)
    }

    fn rates(&self) -> impl Iterator<Item = &'a Rate> {
        self.cart.packages.iter().take(1).flat_map(|package| &package.rates)
    }

    fn delivery(&self, rate: &Rate) -> Delivery {
        let Settings { base, street, .. } = self.settings;
        let text = |text: &str| Text::try_from(label(text)).ok().filter(|text| !text.0.is_empty());
        // A pickup location's address is one text. Any other pickup is at the shop's own address.
        let own = rate.meta_data.text("pickup_address");
        let address = Destination {
            address_country: text(&base.country),
            street_address: text(own.unwrap_or(street)),
            postal_code: text(&base.postcode).filter(|_| own.is_none()),
            address_locality: text(&base.city).filter(|_| own.is_none()),
            ..Destination::default()
        };
        Delivery {
            id: format!("{}{}", if rate.is_pickup() { Delivery::PICKUP } else { "" }, rate.rate_id),
            title: label(&rate.name),
            price: self.shown(rate.price, rate.taxes),
            address: rate.is_pickup().then(|| address.into()),
        }
    }

    /// Returns the pickups, and then the shipping options.
    pub fn deliveries(&self) -> (Vec<Delivery>, Vec<Delivery>) {
        self.rates().map(|rate| self.delivery(rate)).partition(|each| each.address.is_some())
    }

    /// Sets the unit prices, discounts and tax, once `priced.delivery` is set. Returns `None` if they do not add up.
    pub fn add_up(&self, priced: &mut PricedCart) -> Option<()> {
        let (totals, is_included) = (&self.cart.totals, self.settings.prices_include_tax);
        priced.tax_is_included = is_included;
        let (mut total, mut tax) = (self.minor(totals.total_price), self.minor(totals.total_tax));
        let mut shipping_tax = self.minor(totals.total_shipping_tax);
        match &priced.delivery {
            Some(chosen) => {
                self.rates().any(|rate| rate.selected && self.delivery(rate) == *chosen).then_some(())?
            }
            // Take out the rate that WooCommerce selected unasked.
            None => {
                total = total.checked_sub(self.minor(totals.total_shipping) + shipping_tax)?;
                tax = tax.saturating_sub(std::mem::take(&mut shipping_tax));
            }
        }
        let items = &self.cart.items;
        let slack = (items.len() as u64 + 2) * self.scale;
        let by_item =
            items.iter().map(|item| self.shown(item.totals.line_total, item.totals.line_total_tax)).sum();
        let mut goods = total.checked_sub(priced.shipping())?;
        if !is_included && tax > 0 {
            tax = goods.checked_sub(by_item).filter(|rest| rest.abs_diff(tax) <= slack)?;
            goods = by_item;
        }
        (goods.abs_diff(by_item) <= slack).then_some(())?;
        priced.tax = (tax > 0).then_some(tax);
        self.set_unit_prices(priced, goods)?;
        self.set_discounts(priced, priced.subtotal() - goods);
        share_among_lines(priced, &self.figures(priced, shipping_tax)?, shipping_tax.min(tax))?;
        (priced.total() == total).then_some(())
    }

    /// Sets unit prices whose sum is at least `goods`, the amount that is due for them.
    fn set_unit_prices(&self, priced: &mut PricedCart, goods: u64) -> Option<()> {
        for line in &mut priced.lines {
            let item = self.item(&line.item)?;
            let amount = self.shown(item.totals.line_subtotal, item.totals.line_subtotal_tax);
            let units = item.quantity.count().max(1);
            // A net amount and its tax are rounded separately, so their sum can miss the listed price by a cent.
            if !(priced.tax_is_included && line.price.saturating_mul(units).abs_diff(amount) <= self.scale) {
                (line.price, line.list_price) =
                    (amount.div_ceil(units), line.list_price.filter(|_| line.price * units == amount));
            }
        }
        let lacking = goods.saturating_sub(priced.subtotal());
        let smallest = priced.lines.iter_mut().min_by_key(|line| line.quantity)?;
        smallest.price += lacking.div_ceil(smallest.quantity.max(1).into());
        (priced.subtotal() <= Money::MAX_MINOR).then_some(())
    }

    fn set_discounts(&self, priced: &mut PricedCart, off: u64) {
        let coupons = &self.cart.coupons;
        let amount = |coupon: &wire::Coupon| {
            self.shown(coupon.totals.total_discount, coupon.totals.total_discount_tax)
        };
        let parts = apportion(off, &coupons.iter().map(amount).collect::<Vec<_>>());
        let odd_cents = Discount { code: None, goods: off - parts.iter().sum::<u64>(), shipping: 0 };
        let discount = |(coupon, goods): (&wire::Coupon, u64)| Discount {
            code: Some(label(&coupon.code)),
            goods,
            shipping: 0,
        };
        priced.discounts = coupons
            .iter()
            .zip(parts)
            .map(discount)
            .chain([odd_cents])
            .filter(|each| each.goods > 0)
            .collect();
    }

    /// Finds the rate that turns `net` into `tax`. A cart does not say which line has which rate.
    fn rate_of(&self, net: Number, tax: Number) -> Option<String> {
        let lines = self.cart.totals.tax_lines.iter();
        let rates: Vec<Decimal> =
            lines.filter_map(|line| line.rate.trim_end_matches('%').parse().ok()).collect();
        let stacked = rates.iter().try_fold(Decimal::ZERO, |sum, rate| sum.checked_add(*rate))?;
        let error = |rate: &Decimal| {
            (net.count() as f64 * rate.to_f64().unwrap_or(0.0) / 100.0 - tax.count() as f64).abs()
        };
        let country = self.settings.tax_country(self.question.places.as_ref());
        let listed =
            self.settings.tax_rates.iter().filter(|each| each.country.is_empty() || each.country == country);
        let candidates = rates.iter().chain([&stacked]).chain(listed.flat_map(|each| &each.rate.0));
        let fitting = candidates.filter(|rate| tax.count() > 0 && error(rate) <= 1.5);
        fitting
            .min_by(|one, other| error(one).total_cmp(&error(other)))
            .map(|rate| rate.normalize().to_string())
    }

    fn figures(&self, priced: &PricedCart, shipping_tax: u64) -> Option<Vec<ItemFigures>> {
        let of_line = |line: &crate::model::Line| {
            let wire::ItemTotals { line_total, line_total_tax, .. } = self.item(&line.item)?.totals;
            Some(ItemFigures {
                paid: self.shown(line_total, line_total_tax) as f64,
                tax: self.minor(line_total_tax) as f64,
                rate: self.rate_of(line_total, line_total_tax),
                bears_shipping: !line.is_virtual,
            })
        };
        let mut all: Vec<_> = priced.lines.iter().map(of_line).collect::<Option<_>>()?;
        if shipping_tax > 0 {
            // Taxed shipping goes with the goods of its own rate. If there are none, their rate would be misstated.
            let rate = self.rate_of(self.cart.totals.total_shipping, self.cart.totals.total_shipping_tax);
            let has_its_rate = all.iter().any(|item| item.bears_shipping && item.rate == rate);
            for item in all.iter_mut().filter(|item| item.bears_shipping && item.rate != rate) {
                if has_its_rate { item.bears_shipping = false } else { item.rate = None }
            }
        }
        Some(all)
    }

    /// Returns a warning for each code that WooCommerce did not apply.
    pub fn refused_codes(&self, cart: &Cart) -> Vec<Message> {
        let is_applied = |code: &str| {
            self.cart
                .coupons
                .iter()
                .any(|each| label(&each.code).to_lowercase() == code.trim().to_lowercase())
        };
        let warning = |(index, Text(code)): (usize, &Text)| {
            let why = format!("The code {} is not valid for this checkout.", quoted(code));
            (!is_applied(code))
                .then(|| Message::warning("discount_code_invalid", Field::discount_code(index), why))
        };
        cart.codes.iter().enumerate().filter_map(warning).collect()
    }
}
