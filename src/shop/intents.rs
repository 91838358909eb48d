//! What the catalog can tell a person's intent about a checkout's goods.

use std::collections::HashMap;

use counterfoil_verify::intent::ItemFacts;

use super::Shop;
use crate::model::{Refusal, Session, SkuChoice, Variant};

impl Shop {
    /// Returns the variants that a lookup of these ids finds.
    async fn variants_of(&self, ids: Vec<String>) -> Result<Vec<Variant>, Refusal> {
        let products = self.backend.look_up(&ids, self.clock.now()).await?;
        Ok(products.into_iter().flat_map(|product| product.variants).collect())
    }

    pub(super) async fn item_facts(&self, session: &Session) -> Result<Vec<ItemFacts>, Refusal> {
        let lines = &session.priced.lines;
        // A line that names its variant by an alias has the variant's own id as its stock id.
        let ids = lines.iter().flat_map(|line| [line.item.clone(), line.stock_id().into()]);
        let variants = self.variants_of(ids.collect()).await?;
        let by_id: HashMap<_, _> = variants.iter().map(|variant| (variant.id.as_str(), variant)).collect();
        let facts = |variant: &&Variant| ItemFacts {
            brand: variant.details.brand.clone(),
            rating: variant.details.rating.map(|rating| rating.to_string()),
            shipping_class: variant.shipping_class.as_deref().map(str::to_owned),
        };
        let found =
            lines.iter().map(|line| by_id.get(line.item.as_str()).or_else(|| by_id.get(line.stock_id())));
        Ok(found.map(|variant| variant.map(facts).unwrap_or_default()).collect())
    }

    /// Returns the variants of the checkout's products that can be bought, with the checkout's own first.
    pub(super) async fn choices(&self, session: &Session) -> Result<Vec<SkuChoice>, Refusal> {
        let ids: Vec<_> = session.priced.lines.iter().map(|line| line.item.clone()).collect();
        let mut variants = self.variants_of(ids.clone()).await?;
        variants.retain(Variant::is_available);
        variants.sort_by_key(|variant| !ids.contains(&variant.id));
        let choice = |variant: Variant| SkuChoice {
            title: variant.title(),
            amount: variant.price.minor(),
            sku: variant.id,
        };
        Ok(variants.into_iter().map(choice).collect())
    }
}
