<?php

/**
 * Plugin Name: Counterfoil
 * Description: Lets your Counterfoil server hold stock and record paid orders for AI buyer agents.
 * Version: 0.3.0
 * Requires PHP: 8.1
 * Requires Plugins: woocommerce
 * WC tested up to: 10.9
 */

declare(strict_types=1);

namespace Counterfoil;

use Automattic\WooCommerce\Utilities\FeaturesUtil;

defined('ABSPATH') || exit;

add_action('before_woocommerce_init', function (): void {
    FeaturesUtil::declare_compatibility('custom_order_tables', __FILE__);
    FeaturesUtil::declare_compatibility('cart_checkout_blocks', __FILE__);
});

add_filter('plugin_action_links_' . plugin_basename(__FILE__), function (array $links): array {
    $page = admin_url('admin.php?page=wc-settings&tab=checkout&section=counterfoil');
    return ['<a href="' . esc_url($page) . '">Settings</a>', ...$links];
});

add_action('woocommerce_loaded', function (): void {
    foreach (['Gateway', 'Stock', 'Cart', 'Orders', 'Routes', 'Profile'] as $class) {
        require_once __DIR__ . "/src/$class.php";
    }
    add_filter('woocommerce_payment_gateways', fn (array $all): array => [...$all, Gateway::class]);
    add_filter('woocommerce_hidden_order_itemmeta', fn (array $keys): array => [...$keys, Cart::ITEM]);
    add_filter('woocommerce_order_hold_stock_minutes', Stock::minutesToHold(...), 10, 2);
    add_filter('woocommerce_query_for_reserved_stock', Stock::countUntilTaken(...));
    add_action('rest_api_init', Routes::register(...));
    add_action('parse_request', Profile::serve(...), 0);
});
