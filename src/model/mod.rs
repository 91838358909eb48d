//! The seller's domain types, such as carts, payment attempts and orders. Nothing here does I/O.
//!
//! Most of these types are stored as JSON, so a field's serde name is part of the database format.

mod adjustment;
mod alert;
mod attempt;
mod backend_order;
mod brief;
mod call;
mod cart;
mod cause;
mod code;
mod country;
mod destination;
mod detail;
pub(crate) mod diagnosis;
mod download;
mod email;
mod event;
mod exercise;
mod facts;
mod field;
mod filter;
mod grant;
mod hosted_payment;
pub(crate) mod id;
mod idempotency;
mod offer;
mod operator;
mod order;
mod order_words;
mod outgoing;
mod payment;
mod period;
mod portions;
mod postal_regions;
mod priced;
mod privacy;
mod product;
mod progress;
mod receiver;
mod refusal;
mod sale;
mod seller;
mod session;
mod shares;
mod shipment;
mod shop_order;
mod stock;
mod summary;
mod tally;
mod text;
mod withdrawal;

pub(crate) use adjustment::{
    Adjustment, AdjustmentId, AdjustmentKind, AdjustmentName, AdjustmentState, DisputeStage, RefundPurpose,
    RefundRequest,
};
pub(crate) use alert::{Alert, AlertKind};
pub(crate) use attempt::{Ap2Receipts, PaymentSearch, SaleProof};
pub(crate) use attempt::{Attempt, AttemptDetails, AttemptRecord, Decline, Lease, Pending, Status};
pub(crate) use backend_order::{
    BackendOrder, BackendOrderChange, BackendOrderState, BackendOrderStatus, BackendParcel,
};
pub(crate) use brief::{Brief, Class};
pub(crate) use call::{Actor, Call, IntentFacts, WalletFacts, Who};
pub(crate) use cart::{
    Cart, CartLine, Disclosure, InstrumentName, Item, MAX_CODES, MAX_QUANTITY, Person, SOLD_BY_THE_PIECE,
};
pub(crate) use cause::Cause;
pub(crate) use code::{Code, Rule};
pub(crate) use country::{AddressPart, Country};
pub(crate) use destination::Destination;
pub(crate) use detail::Detail;
pub(crate) use download::Download;
pub(crate) use email::Email;
pub(crate) use event::{Event, QuoteFacts};
pub(crate) use exercise::{ExerciseRun, TestResult, VectorResult};
pub(crate) use field::Field;
pub(crate) use filter::Filter;
pub(crate) use grant::{Grant, Quota, QuotaLimit, ReceiptReferences, Revocable};
pub(crate) use hosted_payment::{
    CancelReason, HostedPage, HostedPayment, HostedPaymentState, PAGE_LIFE, Released,
};
pub(crate) use idempotency::{Answer, IdempotencyRecord};
pub(crate) use offer::{Flight, Fulfillment, IdempotencyKey, Offer, OrderChannel, StockReservation};
pub(crate) use operator::{Operator, Scope};
pub(crate) use order::{Order, OrderFilter, OrderState};
pub(crate) use order_words::OrderWords;
pub(crate) use outgoing::{Notice, OrderEvent, Outgoing};
pub(crate) use payment::{Charge, Payment, RailMode, StrayPayment};
pub(crate) use period::{Bucket, Period, Range};
pub(crate) use priced::{Delivery, Discount, Line, Message, Particular, PricedCart};
pub(crate) use privacy::SentDetails;
pub(crate) use product::{Availability, Category, Choice, Product, ProductDetails, Taxonomy, Variant};
pub(crate) use progress::LineProgress;
pub(crate) use receiver::Receiver;
pub(crate) use refusal::{Finding, FirstUse, Refusal, RefusalReply, SkuChoice};
pub(crate) use sale::{PayResult, Sale};
pub(crate) use seller::{Attribution, MerchantName, Seller};
pub(crate) use session::{Note, PlacedOrder, Session, SessionState, stored_size};
pub(crate) use shares::{LineShare, LineTax, Portion, TaxAtRate, apportion, tax_by_rate};
pub(crate) use shipment::{LineUnits, Shipment, Tracking, UndoneParcel, WantedUnits};
pub(crate) use shop_order::{ShopOrder, TaggedOrder};
pub(crate) use stock::{Limits, MAX_STOCK, StockBaseline, StockFigure, StockLimits, StockReading, shortage};
pub(crate) use summary::{GroupBy, Summary, SummaryRow, Summing};
pub(crate) use tally::{CheckoutEnd, Counter, Counts, Dimension, Tally};
pub(crate) use text::Text;
pub(crate) use withdrawal::{Withdrawal, WithdrawalPeriod};
