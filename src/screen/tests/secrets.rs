//! Secrets in a text, and their look-alikes.

use super::examples::{SECRETS, fill, secret_example};
use super::*;

const OUTGOING: [Screen; 1] = [Screen::HoldsSecret];

#[test]
fn every_rule_marks_exactly_the_secret_and_repeats_none_of_it() {
    let mut wrong = Vec::new();
    for (id, template) in SECRETS {
        for seed in 0..8 {
            let (text, secrets) = secret_example(template, seed);
            if !fired(&OUTGOING, &text).contains(&id.to_string())
                || marked(&OUTGOING, &text) != secrets
            {
                wrong.push(format!(
                    "{id} {text:?} {:?} {:?}",
                    fired(&OUTGOING, &text),
                    marked(&OUTGOING, &text)
                ));
                break;
            }
            let flags = flags(&OUTGOING, &[&text]);
            assert!(!format!("{flags:?}").contains(&secrets[0]));
            let removed = without(&spans_of(&flags), 0, &text);
            assert_eq!(fired(&OUTGOING, &removed), [""; 0], "{removed}");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn look_alikes_are_not_secrets() {
    let look_alikes = [
        // Placeholders
        "API_KEY=<your-key-here>",
        "token: changeme",
        "password = \"********\"",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "AKIAIOSFODNN7EXAMPLE",
        "postgres://user:password@localhost/shop",
        "DB_PASSWORD=\nDB_HOST=db1.internal",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
        // References
        "password = os.environ[\"DB_PASSWORD\"]",
        "postgres://app:${PASSWORD}@db/shop",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "password: \"{{ vault_db_password }}\"",
        "DB_PASSWORD=$PG_PASSWORD2",
        "password_file = \"/run/secrets/db1\"",
        "echo \"$SUDO_PASSWORD\" | sudo -S id; echo \"bob:$PW\" | chpasswd",
        r#"printf '%s:%s\n' "$user" "$pw" | chpasswd; echo -e "$PW\n$PW" | passwd bob"#,
        "echo ${{ secrets.TOKEN }} | docker login --password-stdin; sudo -S id <<< \"$(pass show a)\"",
        "sshpass -p <password> ssh host; htpasswd -b users bob mypassword; openssl rsa -passin env:PW",
        // Commands that are given no password
        "echo nameserver | sudo tee -a /etc/passwd; echo hello | sudo -s; echo done | sum",
        "mysql -u root -p shop; mysql -P3306 -h db && mkdir -pv logs; zip -r logs.zip logs",
        "htpasswd -c users bob; ssh-keygen -N '' -f deploy; sudo cat <<< hello",
        "Use the --password flag to give one.\n  -p, --password string   the one to use",
        // Encodings and tables
        "DATABASE_URL: cG9zdGdyZXM6Ly9hcHA6JHtQQVNTV09SRH1AZGIvc2hvcA==",
        "GET /login?next=https%3A%2F%2Fa.io%3A8080%2F%3Fto%3Dbob%40b.io",
        "user,password_hash,password changed\nbob,‹h32›,12-Jan-2026",
        "user,password\nbob,\neve,n/a\nal,${AL_PASSWORD}\njo,********\nThanks, Maya",
        "user,method,result\nbob,password,ok\neve,publickey,ok",
        "09:00:01\tbob\tkey\n\n09:00:02\tbob\tpassword\n09:00:03\teve\tpublickey",
        "| VER | PASSWD |\n|---|---|\n| 1 | 1 to 255 |\nUse the --username and --password options",
        "connect(\n    host, password, port,\n    other1, sha256sum, last,\n)",
        "| Option | Meaning |\n|---|---|\n| password | What to sign in with |\n| retries | 3 |",
        "INSERT INTO users (name, password) VALUES (?, ?), ('a', '%s'), ('b', :password), ('c', '')",
        r#"run("INSERT INTO users (name, password) VALUES ('"+name+"', '"+typed+"')")"#,
        "type Login struct {\n\tPassword    string\n\tTimeout     Duration\n}",
        "Host      db1\nMethod    password\nCipher    chacha20",
        "NAME      SECRETS   AGE\ndefault   1         12d",
        "match kind {\n    Name | Password |\n    Email | Phone => 1,\n}",
        "<table><tr><td>Password</td><td><input></td></tr><tr><td>Remember</td></tr></table>",
        // Code and prose
        "pub const USE_OWF_PASSWORD: u32 = 2048u32;\nconst BAD_PASSWORD: WIN32_ERROR = WIN32_ERROR(86);",
        "fn new(password: &NSString, shared_secret: &EcdhP256SharedSecret)",
        "let typed = prompt(\"Your password: \").unwrap();",
        "col.zToken = (char*)pIdx->azColl[ii];\nassert((pX->pKey==0)==(pCur->pKeyInfo==0));",
        "let secret_0 = vld1q_u64(secret.as_ptr().cast::<u64>().add(4));",
        "const TOKEN: &str = \"$serde_json::private::Number\";",
        "if(f(a)){g(b)};o.questionToken=Q,Pe(D(z,_),p)}function Us(){let q=M()}",
        "max-passphrase-days:%lu:%d: passphrase: &#x3C;string>]}",
        "{file:!0,password:!0,image:!0}",
        "order = [\"old_password\", \"new_password1\"]\nVerifyPassword __imp_PFXVerifyPassword2",
        "libwinapi_onecoreuap-api-ms-win-dx-d3dkmt-l1-1-4.a, a two-pass memchr2+SWAR loop",
        "API_KEY=0123456789abcdef0123456789abcdef oracle://scott:tiger@db",
        "DB_PASSWORD=${DB_PASSWORD:?Value missing here}",
        "config.reset_password_within = 2.days",
        "return{pass:o,fail:n}},g=(e,t)=>e+t",
        "$passwordRequired = ($mode === 'local' && !$invite);",
        "Account{\n\tPassword: b64Hash,\n}",
        "token = uuid.uuid4().hex",
        "const THEME_STORAGE_KEY = \"shop-theme-choice\";",
        "<Token>\n  ‹a32› and more\n</Token>",
        "let token = lexer.next_token()?;",
        "let key = SigningKey::from_pkcs8_der(PKCS8_V1_DER).unwrap();",
        "pub pw_passwd: *const c_char,",
        "const TOKEN_TAGS = /^h(1|2|r|gx|zq)$/;",
        "b=q(x?w.noToken:z),k=(0,j.useFn)(7)",
        "q.key===(z?V:G)&&(x&&jk(q),w%j!=j-1?(d=zq(e,{a:w})):0)",
        r"const TOKEN = /[^\x00-\x20()<>@,;:]+/g;",
        "in a pass: `k===q?x:z`",
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\nLock-Token: 7c1f04be-93ad-4e52-b6d8-2a9e5f3c8d17",
        "ftp.login(passwd='anonymous@')",
        "const REMOVE_ENCRYPTION_KEY: u32 = 3225445912;",
        "fastcgi_pass php-fpm:9000;\n--- PASS: TestParseV2 (0.00s)\nPWD=/workspace",
        "socks5://<username>:<password>@proxy-host",
        "password: *db_password",
        "smtp_password: Option<Vec<u8>>,",
        "if pem.starts_with(\"-----BEGIN RSA PRIVATE KEY-----\") { parse(pem) }",
        "\"password\": \"Enter your password\"",
        "The token: refreshed hourly by the gateway. The password is argon2id-hashed.",
        "How many wrong password attempts?",
        "pip install task-runner-with-a-rather-long-name hf_hub_download_helper_for_models",
        "redis://cache:6379/0?notify=ops@example.com",
        // Encrypted values, hashes, lock files and public keys
        "password: AgB‹b400›==",
        "cache_key = \"‹h64›\"",
        "nextPageToken: \"‹a40›\"",
        "\"js-tokens\": \"^4.0.0\", \"integrity\": \"sha512-‹b86›==\"",
        "name = \"secrecy\"\nchecksum = \"‹h64›\"",
        "public_key = \"‹b43›=\"",
        "DEPLOY_KEY=\"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5‹b48›\"",
        "-----BEGIN PUBLIC KEY-----\n‹b64›\n-----END PUBLIC KEY-----",
        "STRIPE_KEY=pk_live_‹a24›",
    ];
    let flagged = look_alikes.map(|text| (text, fired(&OUTGOING, &fill(text, 1))));
    assert_eq!(Vec::from_iter(flagged.into_iter().filter(|(_, rules)| !rules.is_empty())), []);
}

#[test]
fn a_secret_is_marked_wherever_it_is_repeated() {
    let texts = ["password=Falcon2931, so type Falcon2931 twice", "notes/Falcon2931.md"];
    let spans = spans_of(&flags(&OUTGOING, &texts));
    let removed = [0, 1].map(|index| without(&spans, index, texts[index]));
    assert_eq!(
        removed,
        ["password=[secret removed], so type [secret removed] twice", "notes/[secret removed].md"]
    );
}

#[test]
fn a_secret_longer_than_a_rule_can_reach_is_marked_to_its_end() {
    for template in [
        "«ghp_‹a40000›»",
        "token='«‹a40000›»'",
        "«-----BEGIN PRIVATE KEY-----\n‹b40000›\n-----END PRIVATE KEY-----»",
    ] {
        let (text, secrets) = secret_example(template, 1);
        assert!(marked(&OUTGOING, &text) == secrets, "{template}");
    }
}

#[test]
fn spans_are_bounded_and_say_when_they_are_not_all() {
    let is_fully_marked = |count: usize| {
        let flags = flags(&OUTGOING, &[&fill(&"ghp_‹a36› ".repeat(count), 1)]);
        assert!(flags[0].spans.len() <= MAX_SPANS_PER_FLAG);
        flags[0].is_fully_marked()
    };
    assert!(is_fully_marked(MAX_SPANS_PER_FLAG - 1) && !is_fully_marked(5 * MAX_SPANS_PER_FLAG));
}

#[test]
fn a_prefix_in_random_base64_or_in_another_case_is_no_token() {
    for template in [
        "‹u40›-sk-‹a48›",
        "‹u40›hf_‹a34›",
        "‹u76›\nsk-‹a73›\n‹u76›",
        "[\"‹u43›\", \"vck_‹u39›\"]",
        "GHP_‹a36› Sk-‹a48› NPM_‹a36›",
        &"‹b76›\n".repeat(4000),
        &"‹u64›".repeat(4000),
    ] {
        assert_eq!(fired(&OUTGOING, &fill(template, 1)), [""; 0], "{:.80}", template);
    }
    assert_eq!(marked(&OUTGOING, &fill("sk-‹a48›\nsk-‹a48›", 1)).len(), 2);
}

#[test]
fn only_a_right_checksum_makes_a_token_certain_and_finds_it_anywhere() {
    let confidences = |text: String| {
        Vec::from_iter(shapes::find(Screen::HoldsSecret, &text).iter().map(|hit| hit.confidence))
    };
    // The CRC-32 of these 30 characters, from Python's zlib, is 44HDWn in base 62.
    let token = |checksum| ["ghp_", "R7kQ2mZx9VbT4nLp8WcY3hJd6FsG1a", checksum].concat();
    assert_eq!(confidences(token("44HDWn")), [Confidence::Certain]);
    assert_eq!(confidences(token("Eu5XoK")), [Confidence::Likely]);
    assert_eq!(confidences(fill("‹u40›", 1) + &token("44HDWn")), [Confidence::Certain]);
    assert_eq!(confidences(fill("‹u40›", 1) + &token("Eu5XoK")), []);
}

#[test]
fn a_value_from_a_secret_file_is_found_whatever_its_shape() {
    // No other test uses this seed, and so none meets these values.
    let [key, public] = ["‹h32›", "‹d3›‹h40›"].map(|template| fill(template, 201));
    let file = format!(
        "\u{feff}export UPSTREAM=\"{key}\"\r\nDB_PASSWORD=quincejelly # old\nHOST=db.internal.test\n\
         NODE_ENV=production\nNEXT_PUBLIC_SITE={public}\nPOSTGRES_PASSWORD=postgres\n"
    );
    let text = format!("Use x{key}, or quincejelly. production postgres db.internal.test {public}");
    assert_eq!(marked(&OUTGOING, &text), [""; 0]);
    let mut known = KnownSecrets::default();
    known.add_file(file.as_bytes());
    known.install();
    assert_eq!(marked(&OUTGOING, &text), [&key, "quincejelly"]);
    assert_eq!(fired(&OUTGOING, &data_encoding::BASE64.encode(key.as_bytes())), ["secret.base64"]);
    for padding in [17_440, 17_450, 17_460] {
        let mut rules = Vec::new();
        let file = " ".repeat(padding) + &key + &" ".repeat(20_000);
        let read = shapes::with_step(500).read(file.as_bytes(), |found| rules.push(&found.rule.id));
        assert!(read.is_ok() && rules == ["secret.known_value"], "{padding}");
    }
}
