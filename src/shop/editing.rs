//! Creating, updating and canceling checkouts and carts. Each edit is priced and rendered first, and then saved in one
//! transaction with its ledger entry.

use super::answers::{Replay, make_room};
use super::carts::no_such_cart;
use super::request::{CartRequest, Merged};
use super::service::no_such_session;
use super::{CheckoutSigner, Presenter, Reply, SessionRefusal, Shop, Shopper};
use crate::model::id::{QuoteId, SessionToken};
use crate::model::{
    Call, Code, Event, Field, IdempotencyKey, IdempotencyRecord, Message, Particular, PricedCart, Refusal,
    Session, SessionState,
};
use crate::store::{self, Command, Lookup, Tx, Wanted};
use crate::util::clock;

/// How many times an edit is attempted when concurrent writes to the same checkout keep interrupting it.
const TRIES: usize = 8;

pub(crate) enum Edit<'a> {
    Create(CartRequest),
    Update(&'a str, CartRequest),
    Cancel(&'a str),
    CreateCart(CartRequest),
    UpdateCart(&'a str, CartRequest),
    CancelCart(&'a str),
    /// Turns the cart with this id into a checkout, unless it already is one.
    CheckOut(&'a str, CartRequest),
}

impl Session {
    pub(super) fn written_by(self, shopper: &Shopper) -> Self {
        Self {
            is_locked: self.is_locked || shopper.uses_ap2,
            channel: Some(shopper.channel.clone()),
            awaits_cardholder: false,
            ..self
        }
    }
}

impl Shop {
    pub async fn edit(
        &self,
        edit: &Edit<'_>,
        shopper: &Shopper,
        protocol: &impl Presenter,
        call: &mut Call,
    ) -> Result<Reply, SessionRefusal> {
        if let Edit::Create(request)
        | Edit::Update(_, request)
        | Edit::CreateCart(request)
        | Edit::UpdateCart(_, request) = edit
        {
            protocol.admit(request.lines.len())?;
        }
        for _ in 0..TRIES {
            match self.try_edit(edit, shopper, protocol, call).await {
                Ok(Some(reply)) => return Ok(reply),
                Ok(None) => {}
                Err(refusal) => return self.answer_with(refusal, None, None, shopper, call).await,
            }
        }
        Err(Code::Overloaded.because("The checkout is being changed by too many calls at once.").into())
    }

    async fn try_edit(
        &self,
        edit: &Edit<'_>,
        shopper: &Shopper,
        protocol: &impl Presenter,
        call: &Call,
    ) -> Result<Option<Reply>, SessionRefusal> {
        let (stored, earlier) = match edit {
            Edit::Create(_) | Edit::CreateCart(_) if shopper.key.is_none() => {
                (None, IdempotencyRecord::Unused)
            }
            Edit::Create(_) | Edit::CreateCart(_) => self.find("", shopper).await?,
            Edit::Update(id, _) | Edit::Cancel(id) => self.find(id, shopper).await?,
            Edit::UpdateCart(id, _) | Edit::CancelCart(id) | Edit::CheckOut(id, _) => {
                self.find_cart(id, shopper).await?
            }
        };
        match earlier {
            IdempotencyRecord::Unused => {}
            IdempotencyRecord::Answered(quote, answer) => {
                return self.replay(quote, answer, call).await.map(Some);
            }
            _ => return Err(Refusal::key_conflict().into()),
        }
        let canceled = |session| (Session { state: SessionState::Canceled, ..session }, Change::Cancel);
        let (session, change) = match (edit, stored) {
            (Edit::Create(request), _) => {
                (in_stock(self.create(request, shopper, call).await?)?, Change::Create)
            }
            (Edit::CreateCart(request), _) => {
                (in_stock(self.create_cart(request, shopper, call).await?)?, Change::Create)
            }
            (Edit::Update(..) | Edit::Cancel(_), None) => return Err(no_such_session().into()),
            (_, None) => return Err(no_such_cart().into()),
            (Edit::CheckOut(..), Some(mut made)) if !made.is_only_a_cart => {
                let why = "The cart already has this checkout, so nothing else in the request was used.";
                made.priced.messages.push(Message::warning(Message::CHECKOUT_EXISTS, Field::LINES, why));
                (made, Change::Nothing)
            }
            (Edit::CheckOut(_, request), Some(stored)) => {
                protocol.admit(stored.cart.lines.len())?;
                (self.check_out(self.open(stored)?, request, shopper).await?, Change::Amend)
            }
            (Edit::Update(_, request), Some(stored)) => {
                self.update(self.open(stored)?, request, shopper).await?
            }
            (Edit::UpdateCart(_, request), Some(stored)) => {
                (self.update_cart(self.open(stored)?, request, shopper).await?, Change::Amend)
            }
            (Edit::CancelCart(_), Some(stored)) if !stored.is_only_a_cart => {
                (self.open(stored)?, Change::DropCart)
            }
            (Edit::Cancel(_) | Edit::CancelCart(_), Some(stored)) => canceled(self.open(stored)?),
        };
        protocol.admit_storing(&session)?;
        let reply = protocol.render(&session)?;
        let mut call = call.clone();
        session.describe(&mut call);
        Ok(self.store.run(SaveEdit { session, change, reply, key: shopper.key, call }).await??)
    }

    /// Creates and stores a checkout for a person who is buying directly, with no agent platform involved.
    pub async fn create_for_a_person(
        &self,
        request: &CartRequest,
        protocol: &impl CheckoutSigner,
        call: &mut Call,
    ) -> Result<Session, Refusal> {
        let nobody = Shopper {
            identity: None,
            host: None,
            cap_without_ap2: None,
            listed_platform: None,
            uses_ap2: false,
            channel: protocol.default_channel(),
            key: None,
        };
        let session = self.create(request, &nobody, call).await?;
        session.describe(call);
        let save = SaveEdit {
            session: session.clone(),
            change: Change::Create,
            reply: String::new(),
            key: None,
            call: call.clone(),
        };
        self.store.run(save).await?.map(|_| session)
    }

    fn open(&self, session: Session) -> Result<Session, SessionRefusal> {
        let refusal = match session.state_at(self.clock.now()) {
            SessionState::Open => return Ok(session),
            SessionState::Paying => {
                Code::CheckoutInProgress.because("The checkout is being paid, and cannot change.")
            }
            SessionState::Completed | SessionState::Canceled => session.closed(),
        };
        Err(refusal.outside_checks().beside(session))
    }

    /// Prices the cart from a create or update request. Refuses with `item_unavailable` if the cart has lines and all
    /// of them are unavailable.
    pub(super) async fn price_for_sale(
        &self,
        merged: &Merged,
        shopper: &Shopper,
    ) -> Result<PricedCart, Refusal> {
        let mut priced = self.price(&merged.cart, shopper.asker()).await?;
        // A person who came by a link chooses a product's variant on the checkout's page.
        let needs_variant =
            |message: &Message| matches!(message.particular, Some(Particular::NeedsVariant(_)));
        let can_choose = shopper.host.is_none() && priced.messages.iter().any(needs_variant);
        if let Some(error) = priced
            .first_error()
            .filter(|_| priced.lines.is_empty() && !merged.cart.lines.is_empty() && !can_choose)
        {
            return Err(Code::ItemUnavailable.because(error.content.clone()));
        }
        priced.messages.splice(..0, merged.notes(&priced.lines));
        Ok(priced)
    }

    pub(super) async fn create(
        &self,
        request: &CartRequest,
        shopper: &Shopper,
        call: &Call,
    ) -> Result<Session, Refusal> {
        let merged = request.merge(None);
        let priced = self.price_for_sale(&merged, shopper).await?;
        let quote_id: QuoteId = self.clock.fresh();
        let [id, checkout_page, order_page] =
            [(); 3].map(|()| SessionToken::new(&quote_id, self.clock.secret()));
        Ok(Session {
            correlation_id: call.correlation_id.clone(),
            owner: shopper.identity.clone(),
            is_owner_listed: shopper.listed_platform.is_some(),
            platform: shopper.host.clone(),
            is_locked: shopper.uses_ap2,
            version: 1,
            state: SessionState::Open,
            expires_at: clock::after(self.clock.now(), self.session_life),
            cart: merged.cart,
            cart_id: None,
            is_only_a_cart: false,
            sent_details: None,
            wrong_guesses: None,
            awaits_cardholder: false,
            is_tagged: call.facts.claimed_exercise.is_some(),
            order: None,
            shop_order: None,
            channel: Some(shopper.channel.clone()),
            quote_id,
            id,
            checkout_page,
            order_page,
            priced,
        })
    }

    async fn update(
        &self,
        session: Session,
        request: &CartRequest,
        shopper: &Shopper,
    ) -> Result<(Session, Change), SessionRefusal> {
        let merged = request.merge(Some(&session));
        let priced = match self.price_for_sale(&merged, shopper).await {
            Ok(priced) => priced,
            Err(refusal) => return Err(refusal.beside(session)),
        };
        let is_a_bad_choice = |Message { field, code, .. }: &&Message| {
            (*field == Field::SHIPPING_OPTION && merged.cart.option.is_some())
                || (*field == Field::DESTINATION && code == "invalid")
        };
        let bad_option = priced.messages.iter().find(is_a_bad_choice);
        let (field, why) = match bad_option {
            _ if merged.lacks_selection => {
                (Field::DESTINATION, "selected_destination_id must name one of the destinations.")
            }
            Some(error) => (error.field.clone(), error.content.as_str()),
            None => {
                let change = if merged.rests_on_stored { Change::Amend } else { Change::Replace };
                return Ok((Session { cart: merged.cart, priced, ..session.written_by(shopper) }, change));
            }
        };
        Err(Code::CheckoutIncomplete
            .because(format!("Nothing was changed. {why}"))
            .caused(format!("The update has a wrong value at {}.", field.as_str()))
            .outside_checks()
            .about(field)
            .beside(session))
    }
}

/// Refuses a new checkout or cart in which everything is sold out, as UCP asks.
fn in_stock(session: Session) -> Result<Session, Refusal> {
    let PricedCart { lines, messages, .. } = &session.priced;
    let sold_out: Vec<_> =
        messages.iter().filter(|message| message.particular == Some(Particular::Left(0))).collect();
    match sold_out.first().zip(lines.first()).filter(|_| sold_out.len() == lines.len()) {
        Some((first, line)) => Err(Code::OutOfStock
            .stating(first.content.clone())
            .outside_checks()
            .with(|details| details.cause.item_id = Some(line.item.clone()))),
        None => Ok(session),
    }
}

/// The kind of write that an edit makes to a stored checkout, which decides how a concurrent write is handled.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Create,
    /// Replaces the checkout's whole cart, using nothing from the stored one. It may therefore overwrite a concurrent
    /// write, unless that write changed the checkout's owner or made it require signed buyer authorizations (AP2
    /// mandates).
    Replace,
    Amend,
    Cancel,
    /// Cancels a cart that has already become a checkout. The cart's id is removed, and the checkout stays open.
    DropCart,
    Nothing,
}

/// Store command that saves an edited checkout, its ledger entry, and the reply to replay for the request's idempotency
/// key. Returns `None` if a concurrent write has changed the checkout, so that the caller can retry.
struct SaveEdit {
    session: Session,
    change: Change,
    reply: String,
    key: Option<IdempotencyKey>,
    call: Call,
}

impl Command for SaveEdit {
    type Output = Result<Option<Reply>, Refusal>;

    fn prefetch(&self, wanted: &mut Wanted) {
        wanted.idempotency_record(self.key.as_ref());
        if self.change != Change::Create {
            wanted.add(Lookup::SESSION, self.session.quote_id.as_str());
            wanted.add(Lookup::REPLY_TOTALS, self.session.quote_id.as_str());
        }
    }

    fn run(&self, tx: &mut Tx) -> store::Result<Self::Output> {
        let session = &self.session;
        let quote = &self.session.quote_id;
        match tx.idempotency_record(self.key.as_ref())? {
            IdempotencyRecord::Unused => {}
            IdempotencyRecord::Answered(quote, answer) => {
                return Ok(Replay { quote, answer, call: self.call.clone() }.run(tx)?.map(Some));
            }
            _ => return Ok(Err(Refusal::key_conflict())),
        }
        let stored = if self.change == Change::Create { None } else { tx.session(quote)? };
        let event = match (self.change, stored.filter(|stored| stored.state == SessionState::Open)) {
            (Change::Create, _) => tx.save_session(session).map(|()| Event::SessionCreated)?,
            (Change::Cancel, Some(stored)) if stored.version == session.version => {
                tx.save_session(session).map(|()| Event::SessionCanceled)?
            }
            (Change::Nothing, _) => match make_room(tx, quote)? {
                Ok(()) => Event::Replayed,
                Err(full) => return Ok(Err(full)),
            },
            (Change::DropCart, Some(stored)) => {
                tx.save_session(&Session { cart_id: None, ..stored }).map(|()| Event::SessionUpdated)?
            }
            (change @ (Change::Replace | Change::Amend), Some(stored))
                if stored.version == session.version
                    || (change == Change::Replace
                        && (session.is_locked || !stored.is_locked)
                        && session.owner == stored.owner) =>
            {
                if self.key.is_some()
                    && let Err(full) = make_room(tx, quote)?
                {
                    return Ok(Err(full));
                }
                // A repeated update keeps the version, so that it does not call off a person's payment.
                let terms = |each: &Session| (each.is_locked, each.is_only_a_cart, each.owner.clone());
                let is_same = (&stored.cart, &stored.priced, terms(&stored))
                    == (&session.cart, &session.priced, terms(session));
                tx.save_session(&Session {
                    version: stored.version + u64::from(!is_same),
                    cart_id: stored.cart_id,
                    wrong_guesses: stored.wrong_guesses,
                    ..session.clone()
                })
                .map(|()| Event::SessionUpdated)?
            }
            _ => return Ok(Ok(None)),
        };
        if matches!(self.change, Change::Replace | Change::Amend | Change::Cancel) {
            // A hosted payment page that a person has open no longer matches the checkout, so poll it at once to cancel
            // it.
            tx.poll_hosted_payment_at(quote, tx.now)?;
        }
        tx.append(&self.call, &event)?;
        self.key.iter().try_for_each(|key| tx.remember_reply(key, quote, &self.reply))?;
        Ok(Ok(Some(Reply::Rendered(self.reply.clone()))))
    }
}
