"""The masking of secrets, on a model-labelled sample. Each key is made up at random, in its vendor's format."""

import random
import re
import string
from collections.abc import Iterator

from bench.figures import Figure
from ebbtide.text.secrets import mask_secrets

_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "u": string.ascii_uppercase + "234567",
    "w": string.ascii_letters + string.digits + "-_",
}

# What must go is between « and ». {a20} stands for 20 random characters of the alphabet "a".
SECRETS = r"""
password: «Tr0ub4dor&3x;Lm9»
postgres://app:«p@ss/w0rd9x»@db:5432/shop
redis-cli -h cache -a «S3cr3tPassw0rd» ping
docker login -u bob -p «S3cr3tPassw0rd» registry.acme.test
CREATE USER bob WITH PASSWORD '«opensesame»';
CREATE USER 'app' IDENTIFIED BY '«Zx81!kqLm»';
- name: DB_PASSWORD¶  value: «s3cr3tvalue»
POSTGRES_PASSWORD: «swordfish»
Server=db;User Id=sa;Password=«Wintertime»;Encrypt=true
use «Zx81!kqLm» as the password
user bob pass «Zx81!kqLm»
Cookie: session=«9f8e7d6c5b4a39281706f5e4d3c2b1a0»; theme=dark
export PAY_API_KEY=«sk-{a32}»
my key is «sk-proj-{w48}T3BlbkFJ{w48}», why do I get a 401?
use «sk-ant-api03-{w93}AA» for now
git clone https://«ghp_{a36}»@github.com/acme/shop
here you go: «github_pat_{a22}_{a59}»
the runner has «glpat-{a20}»
aws_access_key_id = «AKIA{u16}»
aws_secret_access_key = «{b40}»
AWS_SESSION_TOKEN="«{b120}»"
stripe.api_key = '«sk_live_{a24}»'
the webhook secret is «whsec_{a32}»
slack bot: «xoxb-{d12}-{d13}-{a24}»
post to «https://hooks.slack.com/services/T{u8}/B{u10}/{a24}»
https://maps.example.org/api/js?key=«AIza{w35}»&callback=init
curl -H "Authorization: Bearer «{a40}»" https://api.acme.test/v1
-H 'Authorization: Basic «{a30}==»'
-H "X-Api-Key: «{h32}»"
the cookie holds «eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJ{w60}.{w43}»
DATABASE_URL=postgres://app:«{a14}»@db.internal:5432/app
mongodb+srv://admin:«p@ss{a6}»@cluster0.acme.test/shop
redis://:«sunflower»@cache:6379/0
POSTGRES_PASSWORD: «{a12}»
DB_PASSWORD=«swordfish»
{"user": "ops", "password": "«correct horse battery»"}
{\"client_secret\": \"«{w34}»\"}
the admin password is «Tr0ub4dor&3»
The password for the staging box is «hunter22».
log in with password «Winter2026!» and check the page
I changed the root password to `«{a10}7»`
mysql -u root -p«{a9}4» shop
curl -u deploy:«{a20}» https://ci.acme.test
psql --password «{a11}2»
«-----BEGIN RSA PRIVATE KEY-----¶{b64}¶{b64}¶{b10}==¶-----END RSA PRIVATE KEY-----»
«-----BEGIN OPENSSH PRIVATE KEY-----¶{b70}¶{b70}» and then it was cut off
"private_key": "«-----BEGIN PRIVATE KEY-----\n{b64}\n{b22}\n-----END PRIVATE KEY-----»\n"
//registry.acme.test/:_authToken=«npm_{a36}»
HF_TOKEN=«hf_{a34}»
sendgrid: «SG.{w22}.{w43}»
the bot is «{d10}:AA{w33}»
DefaultEndpointsProtocol=https;AccountName=acme;AccountKey=«{b86}==»;EndpointSuffix=core
Server=db;User Id=sa;Password=«{a10}!9»;
SECRET_KEY = 'django-insecure-«{a20}#%{a20}»'
JWT_SECRET=«{h64}»
JWT_SECRET=«supersecretvalue»
const apiKey = "«{h8}-{h4}-{h4}-{h4}-{h12}»";
twilio auth token «{h32}»
the api key for datadog is «{h32}»
token: «{a30}»
https://files.acme.test/a.zip?sv=2024&sig=«{a43}%3D»
<password>«{a12}3»</password>
Cookie: sessionid=«{h32}»
SENTRY_DSN=https://«{h32}»@o1.ingest.acme.test/42
wifi passphrase: «{a8}-{a8}1»
try this one instead: «{a40}»
the login is admin / «{a9}5!»
the password is «marmalade»
"""

HARMLESS = r"""
The password must be at least 12 characters long.
The password is stored as an Argon2 hash.
The password is required, and the token is optional.
Reset the password to something else.
password = request.form["password"]
password: str = Field(min_length=8)
def login(user: str, password: str) -> Token:
const token = await getToken(user.id);
token = self.tokens.pop()
api_key = os.environ["OPENAI_API_KEY"]
apiKey: process.env.API_KEY,
export API_KEY=$MY_KEY
password: ${{ secrets.DB_PASSWORD }}
OPENAI_API_KEY=your-api-key-here
Authorization: Bearer <token>
postgres://user:password@localhost/db
postgres://app:${DB_PASS}@db/app
max_tokens=4096
max_token: 128000
secretName: tls-cert-prod
secret: my-app-secrets
key: user-profile-v2
cache_key = "orders:2026-01"
sort_key=created_at
primary_key=True
idempotency_key: order_12345
fixed in commit {h40}
see {h7} and {h12}
the request id is {h8}-{h4}-{h4}-{h4}-{h12}
image: app@sha256:{h64}
"integrity": "sha512-{b86}=="
ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{b43} me@laptop
private_key = /etc/ssl/private/server.key
PWD=/home/sam/shop
all tests pass: 143 of 143
first pass: tokenise, second pass: parse
pip install scikit-learn==1.5.2 sk-video
rename task-management-dashboard-v2 to risk-assessment-framework-2026
src/components/settings/PasswordResetForm2.test.tsx
AbstractSingletonProxyFactoryBean2 throws a NullPointerException
https://docs.acme.test/d/{w44}/edit
git@github.com:acme/shop.git
http://localhost:3000/@alice/posts
Unexpected token: '}' at line 12
The token is refreshed every 3600 seconds.
the key is internationalization
<input type="password" name="password" placeholder="Password">
password_hash = bcrypt.hashpw(password, salt)
"password": "Password is too short"
Password: required
tokenizer = AutoTokenizer.from_pretrained("bert-base-uncased")
APPLICATION_NAME=shop APIGATEWAY2024 ACCESSIBILITYCHECKLIST1
use the secret from Vault at secret/data/shop/db
the token is ERC-20 compliant
--- PASS: TestParse/empty_input (0.00s)
pass x86_64 as the architecture
JWT_SECRET: SecretStr
docker run --name mongo -p 27017:27017 mongo
http://localhost:3000?user=sam@acme.test
use type=submit&disabled=1 for the password form
"""


def sample(lines: str, seed: int) -> Iterator[tuple[str, str]]:
    """Each text, and the secret in it."""
    chance = random.Random(seed)
    for line in lines.strip().splitlines():
        text = re.sub(
            r"\{([a-z])(\d+)\}", lambda slot: "".join(chance.choices(_ALPHABETS[slot[1]], k=int(slot[2]))), line
        )
        text = text.replace("¶", "\n")
        yield re.sub("[«»]", "", text), text.partition("«")[2].partition("»")[0]


def misses(seed: int) -> list[str]:
    """The texts that still hold their secret, or either end of it."""
    masked = ((mask_secrets(text).text, secret) for text, secret in sample(SECRETS, seed))
    return [text for text, secret in masked if secret[:8] in text or secret[-6:] in text]


def false_alarms(seed: int) -> list[str]:
    return [masked.text for text, _ in sample(HARMLESS, seed) if (masked := mask_secrets(text)).kinds]


def run() -> Iterator[Figure]:
    for name, lines, wrong in (("Secrets missed", SECRETS, misses), ("Harmless texts masked", HARMLESS, false_alarms)):
        count = len(lines.strip().splitlines())
        yield Figure(f"{name}, of {count}", sum(len(wrong(seed)) for seed in range(20)) / 20)
