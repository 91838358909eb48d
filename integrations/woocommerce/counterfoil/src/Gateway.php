<?php

declare(strict_types=1);

namespace Counterfoil;

/** The payment method that agents' orders show. Shoppers are never offered it. */
final class Gateway extends \WC_Payment_Gateway
{
    public const ID = 'counterfoil';

    public function __construct()
    {
        $this->id = self::ID;
        $this->title = $this->method_title = 'Counterfoil';
        $this->method_description = 'Orders that AI agents pay through your Counterfoil server.';
        $this->supports = ['products', 'refunds'];
        $this->form_fields = [
            'enabled' => ['title' => 'Agents', 'type' => 'checkbox', 'label' => 'Take orders', 'default' => 'yes'],
            'seller_url' => [
                'title' => "Seller's URL",
                'type' => 'url',
                'description' => 'The public_url of your Counterfoil server. No other server can place orders.',
                'default' => '',
            ],
        ];
        $this->init_settings();
        add_action('woocommerce_update_options_payment_gateways_' . self::ID, $this->process_admin_options(...));
    }

    public static function sellerUrl(): string
    {
        $settings = get_option('woocommerce_' . self::ID . '_settings', []);
        return rtrim(trim($settings['seller_url'] ?? ''), '/');
    }

    // phpcs:disable PSR1.Methods.CamelCapsMethodName -- WooCommerce names these methods.

    public function is_available(): bool
    {
        return false;
    }

    /** Accepts every refund. The seller reads it from the order, and pays it at Stripe. */
    public function process_refund(mixed $order_id, mixed $amount = null, mixed $reason = ''): bool
    {
        return true;
    }
}
