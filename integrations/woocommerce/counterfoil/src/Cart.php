<?php

declare(strict_types=1);

namespace Counterfoil;

use Automattic\WooCommerce\StoreApi\Exceptions\RouteException;
use Automattic\WooCommerce\StoreApi\Utilities\CartController;

/** Rebuilds the cart that the seller had priced, with the same calls that the Store API makes. */
final class Cart
{
    /** The key under which a cart item and an order line keep the seller's id for their product. */
    public const ITEM = '_counterfoil_item';

    private const ADDRESS = [
        'first_name', 'last_name', 'address_1', 'address_2', 'city', 'state', 'postcode', 'country', 'phone',
    ];

    /** Starts an empty cart for a guest, so that the prices and the saved cart of the key's owner play no part. */
    public static function open(): void
    {
        wp_set_current_user(0);
        wc_load_cart();
        WC()->cart->get_cart();
        WC()->cart->empty_cart();
    }

    public static function discard(): void
    {
        WC()->session->destroy_session();
    }

    /**
     * Returns the addresses of an order to hold, under the names that WooCommerce's checkout uses.
     *
     * @return array<string, string>
     */
    public static function addresses(\WP_REST_Request $wanted): array
    {
        $fields = ['billing_email' => sanitize_email($wanted['billing']['email'] ?? '')];
        foreach (['billing', 'shipping'] as $kind) {
            foreach (self::ADDRESS as $part) {
                $fields["{$kind}_$part"] = sanitize_text_field($wanted[$kind][$part] ?? '');
            }
        }
        return $fields;
    }

    /** Fills the cart, and throws unless its shipping and its total are what the buyer agreed to. */
    public static function fill(\WP_REST_Request $wanted): void
    {
        WC()->customer->set_props(self::addresses($wanted));
        WC()->customer->set_calculated_shipping(true);
        $controller = new CartController();
        foreach ($wanted['items'] as $item) {
            $controller->add_to_cart([
                'id' => (int) $item['id'],
                'quantity' => (int) $item['quantity'],
                'variation' => $item['variation'],
                'cart_item_data' => [self::ITEM => sanitize_text_field($item['item'])],
            ]);
        }
        WC()->cart->calculate_totals();
        foreach ($wanted['coupons'] as $code) {
            $controller->apply_coupon(wc_format_coupon_code($code));
        }
        WC()->cart->calculate_totals();
        $rates = array_map(fn (): ?string => $wanted['rate'], WC()->shipping()->get_packages());
        WC()->session->set('chosen_shipping_methods', $rates);
        WC()->cart->calculate_totals();

        $isAsAgreed = get_woocommerce_currency() === $wanted['currency']
            && abs((float) WC()->cart->get_total('edit') - (float) $wanted['total']) < 0.0005
            && (!WC()->cart->needs_shipping() || WC()->session->get('chosen_shipping_methods') === $rates);
        if (!$isAsAgreed) {
            throw new RouteException('counterfoil_total', 'The total is now ' . WC()->cart->get_total('edit'), 409);
        }
    }
}
