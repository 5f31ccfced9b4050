use crate::{Invite, RelayAddress};

drawbridge_test_support::fuzz_targets!(invites);

/// Reads the input as pasted text, and as the bytes of a code. The code is given a valid checksum,
/// which no mutation would hit.
fn invites(input: &[u8]) {
    let pasted = String::from_utf8_lossy(input);
    let packed = Invite::pack([&[0], &input[..input.len().min(1000)]].concat());
    for invite in [&*pasted, &packed].into_iter().flat_map(Invite::find) {
        assert_eq!(Invite::find(&invite.code()), Ok(invite));
    }
    if let Ok(relay) = pasted.parse::<RelayAddress>() {
        assert_eq!(relay.to_string().parse(), Ok(relay));
    }
}
