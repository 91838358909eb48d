//! Decides which IP addresses the server may connect to when an untrusted caller supplies the URL.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// The IPv4 ranges that are not public: IANA's special-purpose blocks, multicast and the reserved space.
const SPECIAL_V4: [Ipv4Net; 14] = [
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
];

const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);

/// The non-public ranges inside IPv6 global unicast, which outbound requests may not reach: tunnels that embed an IPv4
/// address, and documentation ranges.
const SPECIAL_V6: [Ipv6Net; 4] =
    [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3fff, 0, 20)];

pub(super) fn is_allowed(address: IpAddr, loopback_allowed: bool) -> bool {
    match address.to_canonical() {
        address if address.is_loopback() => loopback_allowed,
        IpAddr::V4(address) => !SPECIAL_V4.iter().any(|block| block.contains(&address)),
        IpAddr::V6(address) => {
            GLOBAL_UNICAST.contains(&address) && !SPECIAL_V6.iter().any(|block| block.contains(&address))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_allowed;

    #[test]
    fn only_public_addresses_are_allowed_and_loopback_only_on_request() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 169.254.169.254 172.31.255.255 192.168.1.1 198.18.0.1 224.0.0.1 \
                       255.255.255.255 :: ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
        let cases = [
            (private, [false, false]),
            ("127.0.0.1 127.8.8.8 ::1 ::ffff:127.0.0.1", [false, true]),
            ("1.1.1.1 100.128.0.1 172.32.0.1 223.255.255.255 2606:4700::1 ::ffff:8.8.8.8", [true, true]),
        ];
        for (addresses, expected) in cases {
            for address in addresses.split_whitespace() {
                assert_eq!(
                    [false, true].map(|loopback| is_allowed(address.parse().unwrap(), loopback)),
                    expected,
                    "{address}"
                );
            }
        }
    }
}
