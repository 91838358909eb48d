<?php

declare(strict_types=1);

namespace Counterfoil;

use Automattic\WooCommerce\StoreApi\Exceptions\RouteException;

/** Holds, pays and releases agents' orders. Each step runs under its order's lock, and is safe to repeat. */
final class Orders
{
    private const KEY = '_counterfoil_key';
    private const PAID = '_counterfoil_paid';

    /**
     * Creates a pending order that reserves its stock and its coupons.
     *
     * @return array{id: int, total: string}
     */
    public static function hold(\WP_REST_Request $wanted): array
    {
        $order = self::find($wanted['key']) ?? self::create($wanted);
        return ['id' => $order->get_id(), 'total' => (string) $order->get_total()];
    }

    /**
     * Marks a held order as paid, which takes its stock and sends WooCommerce's emails. One that staff have canceled
     * or trashed stays so, and the seller then refunds it.
     *
     * @return array{items: list<string>}
     */
    public static function pay(\WP_REST_Request $payment): array
    {
        $order = self::find($payment['key']);
        if ($order === null) {
            return ['items' => []];
        }
        if ($order->get_meta(self::PAID) === '') {
            $order->update_meta_data(self::PAID, wc_format_decimal($payment['amount']));
            $order->update_meta_data('counterfoil_receipt', sanitize_text_field($payment['receipt']));
            $order->set_transaction_id(sanitize_text_field($payment['payment_id']));
            $order->set_payment_method_title($payment['livemode'] ? 'Card' : 'TEST: no money was paid');
            $order->save();
            $order->add_order_note(
                'Counterfoil pays every refund that is recorded on this order, even a manual one, and refunds the rest'
                . ' if the order is canceled. Do not pay it back in another way.'
            );
        }
        if ($order->get_date_paid() === null && $order->has_status(['pending', 'failed', 'on-hold'])) {
            $order->payment_complete($order->get_transaction_id());
        }
        return ['items' => self::items($order)];
    }

    /**
     * Cancels a held order that was never paid, if there is one.
     *
     * @return array{items: list<string>}
     */
    public static function release(\WP_REST_Request $request): array
    {
        $order = self::find($request['key']);
        if ($order !== null && $order->get_meta(self::PAID) === '' && !$order->has_status('cancelled')) {
            $order->update_status('cancelled', "The agent's payment did not go through.");
        }
        return ['items' => $order === null ? [] : self::items($order)];
    }

    private static function find(string $key): ?\WC_Order
    {
        $found = wc_get_orders(['type' => 'shop_order', 'meta_key' => self::KEY, 'meta_value' => $key, 'limit' => 1]);
        return isset($found[0]) && $found[0]->get_meta(self::KEY) === $key ? $found[0] : null;
    }

    /** @return list<string> */
    private static function items(\WC_Order $order): array
    {
        $id = fn (\WC_Order_Item $line): string => (string) $line->get_meta(Cart::ITEM);
        return array_values(array_map($id, $order->get_items()));
    }

    private static function create(\WP_REST_Request $wanted): \WC_Order
    {
        add_action('woocommerce_checkout_create_order', function (\WC_Order $order) use ($wanted): void {
            $order->set_created_via(Gateway::ID);
            $order->set_customer_ip_address('');
            $order->update_meta_data(self::KEY, $wanted['key']);
            $order->update_meta_data('_counterfoil_seller', Gateway::sellerUrl());
            $order->update_meta_data('_wc_order_attribution_source_type', 'utm');
            $order->update_meta_data('_wc_order_attribution_utm_source', 'Counterfoil');
            $order->update_meta_data('counterfoil_order_id', sanitize_text_field($wanted['order_id']));
        });
        $nameLine = function (\WC_Order_Item $line, string $key, array $item): void {
            $line->update_meta_data(Cart::ITEM, $item[Cart::ITEM] ?? '');
        };
        add_action('woocommerce_checkout_create_order_line_item', $nameLine, 10, 3);
        Cart::open();
        try {
            Cart::fill($wanted);
            $made = WC()->checkout()->create_order(['payment_method' => Gateway::ID] + Cart::addresses($wanted));
        } finally {
            Cart::discard();
        }
        if (is_wp_error($made)) {
            // WooCommerce holds the coupons before it saves the order, and the stock afterwards.
            $unreserved = self::find($wanted['key']);
            $code = $unreserved === null ? 'counterfoil_coupon' : 'counterfoil_stock';
            $unreserved?->delete(true);
            throw new RouteException($code, $made->get_error_message(), 409);
        }
        return wc_get_order($made);
    }
}
