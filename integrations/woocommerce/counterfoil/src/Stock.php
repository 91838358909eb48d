<?php

declare(strict_types=1);

namespace Counterfoil;

/** Closes the gaps in WooCommerce's stock reservations through which an agent and a shopper could buy the same unit. */
final class Stock
{
    /** The seller releases its own holds, so this only matters if the seller is gone. */
    private const MINUTES_FOR_AN_AGENT = 24 * 60;

    /** Holds a shopper's goods for a minute even if the shop has turned holds off. */
    public static function minutesToHold(mixed $minutes, mixed $order): int
    {
        $isOurs = $order instanceof \WC_Order && $order->get_created_via() === Gateway::ID;
        return $isOurs ? self::MINUTES_FOR_AN_AGENT : max(1, (int) $minutes);
    }

    /**
     * Counts a reservation until it is deleted. WooCommerce stops counting it when the order's status changes, which is
     * a moment before the stock falls.
     */
    public static function countUntilTaken(string $query): string
    {
        return str_replace("'wc-pending'", "'wc-pending', 'wc-on-hold', 'wc-processing', 'wc-completed'", $query);
    }
}
