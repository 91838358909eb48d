### Everything that a buyer reads, in Fluent: https://projectfluent.org/fluent/guide/
### To change a message or add a language, put the messages in messages/LANGUAGE.ftl, beside counterfoil.toml.

## Every page

test-mode = Test mode: no money moves in this shop.
legal = Legal
seller-vat-id = VAT ID: { $id }
link-terms = Terms of service
link-privacy = Privacy policy
link-refunds = Refund policy
link-shipping = Shipping policy
link-withdrawal = Right of withdrawal
link-legal-notice = Legal notice
link-faq = Questions and answers
read-more = Read more
moment = { $day }, { $time }

## Goods and totals

price-each = { $price } each
price-each-was = { $price } each, was { $was }
price-free = Free
goods-preorder = Preorder: this ships once it is released.
goods-backorder = On backorder: this ships once it is back in stock.
goods-removed = Removed
goods-unavailable = Unavailable
sum-subtotal = Subtotal
sum-discount = Discount
sum-code = Code { $code }
sum-shipping = Shipping: { $option }
sum-pickup = Pickup: { $option }
sum-rounding = Rounding
sum-total = Total
sum-so-far = Total so far
sum-tax-rate = { $tax } { $rate }
sum-included = Includes { $tax }
tax-vat = VAT
tax-other = Tax

## The checkout

checkout-title = Checkout
checkout-order = Your order
checkout-details = Your details
checkout-address = Shipping address
checkout-shipping = Shipping
checkout-method = Delivery
checkout-ship = Ship to an address
checkout-billing = Billing address, for the tax
checkout-check = Please check
checkout-update = Update
checkout-continue = Continue
# The buttons' words must say that the order has to be paid for.
checkout-pay = Order and pay
checkout-free = Place order
checkout-new-total = Your total is now { $total }. Nothing has been charged yet.
checkout-needs-shipping = Shipping is added once we have your address. Prices include any tax.
checkout-needs-shipping-tax = Shipping and tax are added once we have your address.
checkout-needs-tax = Tax is added once we have your full address.
checkout-needs-more = You will see the final total before you pay.
checkout-next-stripe = You enter your card on Stripe's page. We never see its number.
checkout-next-test = Next comes a test page, where no money moves.
agree-terms = By ordering, you accept our [terms](terms).
agree-terms-refunds = By ordering, you accept our [terms](terms) and [refund policy](refunds).
agree-terms-withdrawal = By ordering, you accept our [terms](terms) and confirm that you have read about your [right of withdrawal](withdrawal).
agree-withdrawal = By ordering, you confirm that you have read about your [right of withdrawal](withdrawal).
consent-download = I want the digital content delivered at once, and I understand that I then lose my right to withdraw from it.

field-email = Email
field-first-name = First name
field-last-name = Last name
field-phone = Phone
field-recipient-first-name = Recipient's first name
field-recipient-last-name = Recipient's last name
field-recipient-phone = Recipient's phone
field-country = Country
field-street = Street and number
field-second-line = Apartment or suite
field-city = Town or city
field-postal-code = Postal code
field-postcode = Postcode
field-zip = ZIP code
field-region = State or province
field-state = State
field-province = Province
field-prefecture = Prefecture
field-county = County
field-optional = { $label } (optional)
field-choose = Choose…
field-quantity = Quantity of { $item }
field-variant = Version of { $item }
field-variant-sold-out = { $variant } (sold out)
field-code = Discount code
field-codes = Discount codes, with commas between them
field-apply = Apply

masked-title = Details from your agent
    .text = Some are masked, because anyone with this link can open this page. You need not unmask them to pay.
masked-ask-either = To see or change them, enter their postal code or email
masked-ask-postal-code = To see or change them, enter their postal code
masked-ask-email = To see or change them, enter their email
masked-show = Show the details
masked-replace = Enter other details
masked-hint = To change it, show the details or enter others.
masked-wrong = That is not this order's postal code or email
    .text = Try again, pay with the details as they are, or enter other details.
masked-no-tries = There are no tries left
    .text = That is not this order's postal code or email. You can pay with the details as they are, or enter other details.

## Changes that the buyer did not make

changes = Your order has changed
change-added = Added: { $count } × { $item }.
change-removed = Removed: { $count } × { $item }.
change-item = { $old } was replaced by { $new }.
change-quantity = The quantity of { $item } changed from { $old } to { $new }.
change-price = The price of { $item } changed from { $old } to { $new }.
change-delayed = { $item } was in stock, and now ships later.
change-shipping = Shipping changed from { $old } to { $new }.
change-code = The discount code changed from { $old } to { $new }.
change-discount = The discount changed from { $old } to { $new }.
change-tax = The tax changed from { $old } to { $new }.
change-total = The total changed from { $old } to { $new }.
change-details = Your agent changed your details from { $old } to { $new }.
change-details-masked = Your agent has changed details that are masked here. Show them to check.
change-details-kept = Your agent has sent other details. We have kept the ones that you entered.
change-none = none

## Problems

problem-email = Enter your email address, such as name@example.com.
problem-name = Enter a name for the parcel.
problem-country = Enter your address, starting with the country.
problem-street = Enter the street and number.
problem-city = Enter the town or city.
problem-postal-code = Enter the postal code.
problem-postal-code-invalid = Check the postal code. It does not fit that country.
problem-region = Enter the state or province.
problem-region-invalid = Check the state or province, and that the postal code is in it.
problem-option = Choose a shipping option.
problem-pickup = Choose where to pick up your order.
problem-consent = To buy digital content, agree to its immediate delivery.
problem-not-shipped-there = We do not ship these goods to that address.
problem-not-sold-there = We cannot sell these goods to buyers there.
problem-cannot-sell = We cannot sell these goods yet. Please contact us.
problem-empty = Keep at least one item.
problem-sold-out = { $item } is sold out.
problem-few-left = Only { $count } of { $item } { $count ->
        [one] is
       *[other] are
    } left.
problem-short = We cannot supply all of these now.
problem-too-few = Order at least { $count } of { $item }.
problem-too-many = Order at most { $count } of { $item }.
problem-not-sold = { $item } is no longer sold. Set its quantity to 0.
problem-variant = Choose a version of { $item }.
problem-separate = These items are shipped in different ways, so buy them in separate orders.
problem-own-site = These goods can be bought only on our own site, so buy them there.
problem-unshippable = These goods are too heavy or too bulky to ship to that address. Try fewer.
problem-total = This total is too small or too large to pay by card. Change a quantity.
problem-too-long = This is too long. Please shorten it.
problem-quantity = Enter a whole number from 0 to { $count }.
code-applied = Code { $code } takes off { $amount }.
code-invalid = This code is not known, or not valid yet.
code-expired = This code has expired, or has been used up.
code-used = This code can be used only once for each email address.
code-only-one = This code cannot be used with the other one.
code-minimum = This code needs goods worth { $amount } or more.
code-not-applicable = This code does not apply to this order.

## Paying

pay-test = Test payment
    .text = This page stands in for a payment processor. It asks for no card, and no money moves.
pay-test-pay = Pay { $total }
pay-test-decline = Decline
pay-back = Back to the checkout
pay-at = Your order at { $shop }
pay-check-again = Check again
pay-confirming = Confirming your payment
    .text = This usually takes a few seconds. Do not pay again: if your payment went through, your order will follow.
pay-unpaid = You have not paid yet
    .text = Nothing has been charged. Your order is as you left it.
pay-replaced = That payment page was replaced
    .text = A newer one was opened for this checkout.
pay-changed = Your order changed before it was paid
    .text = Look it over again.
pay-sold-out = Something sold out while you were paying
    .text = We are sorry.
pay-late = Your payment came too late
    .text = The checkout had expired, or was canceled.
pay-page-ended = That payment page has expired
    .text = You can start again.
pay-already = This order was paid already
    .text = Another payment got there first.
pay-declined = Your payment was declined
    .text = You can try again, or use another card.
pay-not-payable = This total cannot be paid by card
    .text = It is too small or too large. Change your order, and try again.
pay-unavailable = We cannot take payments right now
    .text = Please try again in a few minutes.
pay-too-many = Too many tries
    .text = Nothing was charged. Wait a while, and then try again.
pay-earlier = An earlier payment is still being handled
    .text = Wait a moment, and then try again.
pay-rehearsal = That was a rehearsal
    .text = It is no order. Go back to the terminal, where counterfoil doctor says how it went.
hold-none = Nothing was charged for that try.
hold-canceled = We have canceled the hold on your card, and nothing was charged for that try.
hold-canceling = Any hold on your card is being canceled.
hold-captured = If your card shows a charge and no refund, please contact us.

## The order

order-number = Order { $number }
order-items = Items
order-view = View the order
order-start-again = Start again with these items
order-open = Not bought yet
    .text = This page only shows the checkout. To approve or change it, go back to your agent or your wallet.
order-at-shop = Ordered at the shop
    .text = You placed this order at the shop's own checkout. The shop's confirmation email has the details.
order-paying = Being paid
    .text = A payment for this checkout is under way. Do not pay again.
order-expired = Canceled or expired
    .text = This checkout can no longer be paid.
order-paid = Paid
    .text = Thank you. Your order is confirmed.
order-canceled = Canceled
    .text = The shop has canceled this order.
order-paid-back = Paid back
    .text = All of this order's payment has gone back.
order-goods-refunded = Refunded
    .text = The goods of this order have been refunded, and nothing more will be shipped.
order-partly-shipped = Partly shipped
    .text = Some of your order is on its way, and the rest will follow.
order-partly-delivered = Partly delivered
    .text = Some of your order has been delivered, and the rest will follow.
order-shipped = Shipped
    .text = Your order is on its way.
order-delivered = Delivered
    .text = Your order has been delivered.
order-ready = Ready for pickup
    .text = You can pick up your order now.
order-collected = Picked up
    .text = Your order has been picked up.
order-withdrawn = Withdrawal received
    .text = We have your withdrawal. We will tell you how to return any goods, and refund you.
parcel = Parcel { $count }
parcel-sent = Sent on { $day }.
parcel-carrier = Carrier: { $carrier }
parcel-number = Tracking number: { $number }
parcel-delivered = Delivered on { $day }.
parcel-track = Track your parcel
pickup-address = Pickup address
pickup-wait = We will tell you when your order is ready for pickup.
downloads = Downloads
download = Download { $item }
download-until = You can download until { $moment }.
digital = Digital goods
digital-awaited = We will send you the digital goods separately.
digital-open = Get your digital goods
refunds = Refunds
refund-done = Paid back
refund-pending = Refund on its way
refund-failed = Refund failed; please contact us
refund-disputed = Disputed with the bank

## Withdrawal

withdrawal-right = You can withdraw from your order without giving a reason, within { $count ->
        [one] one day
       *[other] { $count } days
    } of receiving the goods. To do so, open the order's page, which your confirmation links to, or contact us.
withdrawal-consented = You asked for the digital content to be delivered at once, and acknowledged that you then lose your right to withdraw from it.
withdrawal-until = You can withdraw from this order until the end of { $day }.
withdrawal-open = Withdraw from contract here
withdrawal-title = Withdraw from your order
    .text = Enter how many of each item you withdraw from, or 0 to keep it. You need give no reason.
withdrawal-name = Your name
withdrawal-by-mail = We will send an acknowledgement to { $email }.
withdrawal-confirm = Confirm withdrawal
withdrawal-incomplete = Enter your name, and choose at least one item.
withdrawal-refused = This cannot be withdrawn here
    .text = The period may have ended, or the goods may have been withdrawn or refunded already. If you disagree, please contact us.
withdrawal-closed = We have closed this withdrawal. If you have questions about it, please contact us.
withdrawal-received = We received your withdrawal from these goods on { $moment }:

## Errors

sorry-link = This link does not work
    .text = It may have expired, or been cut short when it was copied. Start again in the shop, or ask your agent for a new link.
sorry-not-sold = That is no longer sold
    .text = Nothing that this link names is in the shop now.
sorry-other-site = Nothing was changed
    .text = That form came from another site. To go on, open your link again.
sorry-busy = The shop is busy
    .text = Wait a minute, and then load this page again.
sorry-fault = Something went wrong on our side
    .text = Load this page again in a moment. If you have just paid, do not pay again: your payment is not lost.
sorry-download = This file cannot be downloaded right now
    .text = The shop has been told. Please try again later, or contact us.
sorry-download-ended = This download has ended
    .text = Its link has expired, or it was paid back. If you still need the file, please contact us.
sorry-form = That form could not be read
    .text = Nothing was changed. Load the page again, and try once more.

## Emails: the subject, and then the opening

mail-confirmed = Your order at { $shop } is confirmed
    .text = Thank you for your order. Its total is { $total }.
mail-shipped = Your order at { $shop } is on its way
    .text = We have shipped your order.
mail-parcel = A parcel of your order at { $shop } is on its way
    .text = We have shipped a parcel of your order.
mail-tracking = New tracking for your order at { $shop }
    .text = We have corrected the tracking of your parcel, which is on its way.
mail-not-shipped = A correction about your order at { $shop }
    .text = We told you by mistake that a parcel was on its way. We will write again when it has left.
mail-delivered = Your parcel from { $shop } has been delivered
    .text = A parcel of your order has been delivered. If you do not have it, please tell us.
mail-ready = Your order at { $shop } is ready for pickup
    .text = You can pick up your order now. Please bring its number.
mail-collected = Your order at { $shop } has been picked up
    .text = Your order has been picked up. If you do not have it, please tell us.
mail-digital = Your digital goods from { $shop }
    .text = We have delivered the digital goods of your order. If you do not have them, please tell us.
mail-canceled = Your order at { $shop } is canceled
    .text = We have canceled your order. Whatever you paid will be refunded.
mail-refund = Your refund of { $total } from { $shop }
    .text = We have refunded { $total } to the card that paid. It can take up to ten days to show.
mail-withdrawal = { $shop } has received your withdrawal
    .text = This acknowledges your withdrawal. We will tell you how to return any goods, and refund you.
mail-withdrawn-by = Declared by: { $name }
mail-address = Delivery address
mail-test = This was a test. No money has moved.

## The packing slip

slip-title = Packing slip
slip-placed = Placed on { $day }
slip-units = Units
slip-item = Item
slip-id = Item number
slip-empty = Nothing is left to ship.

## What an agent shows

agent-review = Please review and approve this order yourself.
agent-confirm-card = Your bank wants you to confirm this payment. Nothing was charged.
agent-finish = You can finish the purchase on the shop's page.
agent-changed = The order has changed since it was shown. Nothing was charged.
