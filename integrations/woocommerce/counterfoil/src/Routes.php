<?php

declare(strict_types=1);

namespace Counterfoil;

use Automattic\WooCommerce\StoreApi\Exceptions\RouteException;

/** The calls that the seller makes. WooCommerce accepts its API keys for any namespace that starts with `wc-`. */
final class Routes
{
    private const SECONDS_TO_WAIT_FOR_A_LOCK = 20;

    public static function register(): void
    {
        $text = ['type' => 'string', 'required' => true];
        $list = ['type' => 'array', 'required' => true];
        $object = ['type' => 'object', 'required' => true];
        $key = ['key' => $text + ['pattern' => '^[A-Za-z0-9_-]{8,64}$']];
        self::add('check', [], self::ifEnabled(fn (): array => ['ready' => true]));
        self::add('release', $key, self::locked(Orders::release(...)));
        self::add(
            'hold',
            $key + ['items' => $list, 'coupons' => $list, 'billing' => $object, 'shipping' => $object]
                + ['total' => $text, 'currency' => $text, 'order_id' => $text],
            self::ifEnabled(self::locked(Orders::hold(...)))
        );
        self::add(
            'pay',
            $key + ['amount' => $text, 'payment_id' => $text, 'receipt' => $text]
                + ['livemode' => ['type' => 'boolean', 'required' => true]],
            self::locked(Orders::pay(...))
        );
    }

    /** @param array<string, array<string, mixed>> $arguments */
    private static function add(string $action, array $arguments, \Closure $answer): void
    {
        register_rest_route('wc-counterfoil/v1', "/$action", [
            'methods' => 'POST',
            'args' => $arguments,
            'permission_callback' => self::admit(...),
            'callback' => $answer,
        ]);
    }

    private static function admit(\WP_REST_Request $request): bool|\WP_Error
    {
        if (!current_user_can('manage_woocommerce')) {
            $why = "This needs a shop manager's key.";
            return new \WP_Error('counterfoil_key', $why, ['status' => rest_authorization_required_code()]);
        }
        $seller = is_string($request['seller']) ? $request['seller'] : '';
        if ($seller === '' || $seller !== Gateway::sellerUrl()) {
            $why = "Enter $seller as the seller's URL in WooCommerce, under Settings, Payments, Counterfoil";
            return new \WP_Error('counterfoil_seller', esc_html($why), ['status' => 403]);
        }
        return true;
    }

    /** Refuses a step while the payment method is disabled. Orders that are already held can still end. */
    private static function ifEnabled(\Closure $step): \Closure
    {
        $why = 'Counterfoil is disabled in WooCommerce, under Settings, Payments';
        return fn (\WP_REST_Request $request): array|\WP_Error => (new Gateway())->enabled === 'yes'
            ? $step($request)
            : new \WP_Error('counterfoil_disabled', $why, ['status' => 403]);
    }

    /** Makes calls about one order take turns, across all of the shop's PHP processes. */
    private static function locked(\Closure $step): \Closure
    {
        return function (\WP_REST_Request $request) use ($step): array|\WP_Error {
            global $wpdb;
            $name = 'counterfoil_' . md5($request['key']);
            $lock = $wpdb->prepare('SELECT GET_LOCK(%s, %d)', $name, self::SECONDS_TO_WAIT_FOR_A_LOCK);
            if ((int) $wpdb->get_var($lock) !== 1) {
                return new \WP_Error('counterfoil_busy', 'The order is locked.', ['status' => 503]);
            }
            try {
                return $step($request);
            } catch (RouteException $refusal) {
                return new \WP_Error($refusal->getErrorCode(), $refusal->getMessage(), ['status' => 409]);
            } finally {
                $wpdb->query($wpdb->prepare('SELECT RELEASE_LOCK(%s)', $name));
            }
        };
    }
}
