<?php

declare(strict_types=1);

namespace Counterfoil;

/** Serves the seller's UCP profile on the shop's own domain, where agents look for it. UCP forbids a redirect. */
final class Profile
{
    private const SECONDS_KEPT = 60;

    public static function serve(): void
    {
        $seller = Gateway::sellerUrl();
        $path = wp_parse_url($_SERVER['REQUEST_URI'] ?? '', PHP_URL_PATH);
        if ($path !== '/.well-known/ucp' || $seller === '') {
            return;
        }
        $name = 'counterfoil_profile_' . md5($seller);
        $profile = get_transient($name);
        if ($profile === false) {
            $profile = self::fetch($seller);
            // A failure is kept too, so that requests cannot tie up the shop while the seller is down.
            set_transient($name, $profile, $profile === '' ? 10 : self::SECONDS_KEPT);
        }
        status_header($profile === '' ? 503 : 200);
        header('Content-Type: application/json');
        header('Access-Control-Allow-Origin: *');
        header('Cache-Control: ' . ($profile === '' ? 'no-store' : 'public, max-age=' . self::SECONDS_KEPT));
        exit($profile === '' ? '{"error":"The seller is not answering."}' : $profile);
    }

    private static function fetch(string $seller): string
    {
        $limits = ['timeout' => 3, 'redirection' => 0, 'limit_response_size' => 1 << 20];
        $reply = wp_remote_get("$seller/.well-known/ucp", $limits);
        $body = wp_remote_retrieve_body($reply);
        return wp_remote_retrieve_response_code($reply) === 200 && is_array(json_decode($body, true)) ? $body : '';
    }
}
