//! Maps postal codes to US states and Canadian provinces, since tax in those countries depends on the region.

use super::Country;

/// Each US state's ranges of three-digit ZIP code prefixes, as `STATE range range; …`. A five-digit entry is a ZIP code
/// that crosses a state line.
const ZIP_CODES: &str = "AA 340; AE 090-098; AK 995-999; AL 350-369; AP 962-966; AR 716-729 755 65733; AS 96799; \
    AZ 850-865 84536; CA 900-961 89439 97635; CO 800-816; CT 060-069; DC 200 202-205 569; DE 197-199; FL 320-339 341-349; \
    FM 969; GA 300-319 398-399; GU 969; HI 967-968; IA 500-528; ID 832-838; IL 600-629 63673; IN 460-479; KS 660-679; \
    KY 400-427; LA 700-714 71749; MA 010-027 055 02861; MD 206-219 205; ME 039-049; MH 969; MI 480-499; MN 550-567; \
    MO 630-658; MP 969; MS 386-397; MT 590-599; NC 270-289; ND 580-588 59221; NE 680-693; NH 030-038; NJ 070-089; \
    NM 870-884 81137 86515; NV 889-898; NY 005 100-149 06390; OH 430-459; OK 730-749; OR 970-979; PA 150-196; PR 006-007 009; \
    PW 969; RI 028-029; SC 290-299; SD 570-577; TN 370-385 42223; TX 733 750-799 885 73949 73960 88063; UT 840-847 86044; \
    VA 201 220-246 205; VI 008; VT 050-059; WA 980-994; WI 530-549; WV 247-268; WY 820-831 83414";

/// The first letters of each Canadian province's postal codes. K1A is the federal government's prefix, and is used in
/// both Ontario and Quebec.
const CANADIAN_CODES: &str =
    "AB T; BC V; MB R; NB E; NL A; NS B; NT X; NU X; ON K-P; PE C; QC G-J K1A; SK S; YT Y";

impl Country {
    /// Whether the postal code is known to lie outside the region. Always false outside the US and Canada.
    pub fn postal_code_contradicts(&self, region: &str, postal_code: &str) -> bool {
        let table = match self.as_str() {
            "US" => ZIP_CODES,
            "CA" => CANADIAN_CODES,
            _ => return false,
        };
        let ranges =
            self.region(region).and_then(|region| table.split("; ").find_map(|row| row.strip_prefix(region)));
        let code: String = postal_code.to_uppercase().chars().filter(char::is_ascii_alphanumeric).collect();
        let code = code.strip_prefix("USA").or(code.strip_prefix(self.as_str())).unwrap_or(&code);
        let covers = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            code.get(..first.len()).is_some_and(|start| (first..=last).contains(&start))
        };
        self.could_have_postal_code(postal_code)
            && ranges.is_some_and(|ranges| !ranges.split_whitespace().any(covers))
    }
}
