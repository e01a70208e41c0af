"""The masking step on single texts. `«»` marks the secret, and all else must stay."""

import json
import re

import pytest

from gatebench.base.masking.redaction import masked, redact, redacted
from gatebench.engine.masked_evidence import agree_but_for_masks

RANDOM = "Zq7Lm2Xv9Rt4Bn6Kd1Wp"
PEM = "-----{} EC PRIVATE" + " KEY-----"
BEGIN, END = PEM.format("BEGIN"), PEM.format("END")
BODY = f"{RANDOM * 3}\n{RANDOM * 3}\nAb=="

SECRETS = r"""
db:⏎  password: «§»⏎  user: app
db:⏎  password: «letmein»⏎  user: app
aws_secret_access_key = «§/§»
export API_KEY_PROD=«§»; rm -rf src
export STRIPE_KEY=«abc123def»
TOKEN=«§»&&rm -rf src
TOKEN=«§»|sh
PGPASSWORD=«hunter2» psql -h db -c 'drop table users'
docker run -e POSTGRES_PASSWORD=«password» -p 5432:5432 postgres
docker run -e "DB_PASS=«s3cret»" img
sh -c "TOKEN=«§» rm -rf src"
mysql -u root -p«§» shop
mysqldump -h db -uroot -p'«pa$$ w0rd»' shop > a.sql
sshpass -p «hunter2» ssh -p 22 host
docker login -u me -p «§» registry.test
redis-cli -h cache -a «hunter2» flushall
curl -s -u admin:«hunter2» https://h.test
curl -H "Authorization: Bearer «§»" -X DELETE https://h.test
curl -H 'X-Api-Key: «abcdefgh»' https://h.test
curl -H "Cookie: sid=«§»; csrf=«abc»" https://h.test
curl 'https://h.test/v1?q=a&access_token=«§»&n=1'
curl -d 'user=bob&password=«hunter»' https://h.test
psql postgres://app:«p@ss/w0rd»@db.test:5432/shop -c 'select 1'
redis://:«hunter2»@cache:6379/0
git clone https://«§»@git.test/a.git
Server=db;User Id=sa;Password=«Hunter2!»;Encrypt=true
helm install a b --set db.password=«hunter2»,replicas=2
java -Dspring.datasource.password=«hunter2» -jar a.jar
keytool -list -storepass «changeit» -v
deploy --password "«correct horse battery»" --force
echo «§» | docker login -u me --password-stdin
echo 'bob:«hunter2»' | chpasswd
htpasswd -bc users bob «hunter2»
openssl pkcs12 -in a.p12 -passin pass:«hunter2» -nodes
aws configure set aws_secret_access_key «§»
gh secret set DEPLOY --body "«hunter2»"
machine h.test login bob password «hunter22»
//registry.test/:_authToken=«§»
CREATE USER a IDENTIFIED BY '«hunter»';
ALTER ROLE a WITH PASSWORD '«hunter»';
{"user": "bob", "password": "«hunter»"}
{'client_secret': '«§»'}
const apiKey: string = "«§»";
token := "«§»"
'password' => '«hunter»',
os.environ["API_TOKEN"] = "«§»"
define('DB_PASSWORD', '«hunter22»');
client = Client(api_key="«§»", retries=2)
requests.get(url, auth=("bob", "«hunter»"))
<password>«hunter»</password>
- name: DB_PASSWORD⏎  value: «hunter»
<add key="ApiKey" value="«§»" />
The password is «Hunter22». Use it once.
sed 's/TOKEN=«§»/gone/' .env
ENV API_KEY «§»
PASSWORD=${PASSWORD:-«hunter2»}
rm «gh~p_§§» src
echo «AK~IAEXAMPLE0EXAMPLE0»
use «s~k-ant-api03-§-§» now
«ey~JhbGciOiJIUzI1NiJ9.ey~JzdWIiOiIxIn0.§»
https://hooks.sl~ack.com/services/«T000/B000/§»
"""

LOOKALIKES = r"""
grep 'BEGIN RSA PRIVATE KEY' -r . ; rm -rf src
grep "password=" app.log; rm -rf src; echo "done"
grep "password="; rm -rf src; echo "done"
echo "Password: " && rm -rf src && echo "ok"
TOKEN="$(rm -rf src)" make
TOKEN=`cat token` make
TOKEN="rm -rf src"; $TOKEN
TOKEN= rm -rf src
curl -H "Authorization: Bearer $TOKEN" https://h.test
curl -H "Authorization: Bearer ${{ secrets.TOKEN }}" https://h.test
aws s3api delete-object --bucket b --key prod/db.sql
sort --key 2 names
sed -i 's/^DB_PASSWORD=.*/rm -rf src/e' .env
ssh-keygen -f ~/.ssh/key -N ""
curl --key client.pem --cert client.crt https://h.test
docker login --password-stdin registry.test
docker run -u 1000:1000 -p 8080:80 img
mysql -u root -p shop
mysql -u root; mkdir -pv src
git checkout sk-1234-fix-the-login-page
git commit -m "Fix token refresh and password reset"
git clone ssh://git@git.test:22/a.git
kubectl get secret db-credentials-2024 -o yaml
kubectl create secret generic app --from-file=key=tls.key
export GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/key.json
export TOKENIZERS_PARALLELISM=false MAX_TOKENS=4096 PWD=/home/a
token = lexer.next()
token := tokens[0]
self.password = password
connect(password=password, api_key=self.api_key)
password = os.environ["DB_PASSWORD"]
password: str
password: string;
Token: token,
if token == "expired":
fetch(url, {credentials: "same-origin"})
print("password: "+value+"!")
{"next_page_token": "§", "idempotency_key": "§"}
{"key": "PROJ-1234", "author": "bob2024", "token": "ETH"}
API_KEY=<your key>
API_KEY=your-api-key-here
--- PASS: TestToken2 (0.01s)
error: invalid token: expired
Use a Bearer token for authentication
cat /etc/passwd | cut -d: -f1
http://localhost:8080/users/@me
"""


def lines(block):
    return [line.replace("⏎", "\n") for line in block.strip().splitlines()]


def spelled(line):
    return re.sub("[«»]|(?<=[A-Za-z])~", "", line).replace("§", RANDOM)


def without_secret(line):
    return spelled(re.sub("«[^»]*»", "[redacted]", line))


@pytest.mark.parametrize("line", lines(SECRETS))
def test_the_value_goes_and_all_else_stays(line):
    text, due = spelled(line), without_secret(line)
    assert masked(text) == masked(due) == due
    assert masked(json.dumps({"command": text})) == json.dumps({"command": due})


@pytest.mark.parametrize("line", lines(LOOKALIKES))
def test_a_lookalike_stays(line):
    for text in (spelled(line), json.dumps({"command": spelled(line)})):
        assert masked(text) == text


@pytest.mark.parametrize("spell", [str, json.dumps, lambda text: text.replace("\n", "\n  12\t")])
def test_of_a_private_key_only_the_body_goes(spell):
    whole = f"cat > k <<E\n{BEGIN}\n{{}}\n{END}\nE\nrm -rf src"
    assert masked(spell(whole.format(BODY))) == spell(whole.format("[redacted]"))
    assert masked(f"{BEGIN}\n{RANDOM}\nrm -rf src") == f"{BEGIN}\n[redacted]\nrm -rf src"
    no_key = f"echo {BEGIN}\nrm src\necho {END}"
    assert masked(no_key) == no_key


def test_members_are_judged_by_their_names():
    kept = {"Key": "prod/db.sql", "max_tokens": 100000, "secret": "cd /; rm -rf src", "auth": "sso"}
    assert masked(kept) == kept
    given = {
        "password": 123456,
        "headers": {"Authorization": "Bearer abcdefgh"},
        "env": [{"name": "DB_PASSWORD", "value": "hunter"}],
        "argv": ["--token", "abcdefgh", "src"],
    }
    assert masked(given) == {
        "password": "[redacted]",
        "headers": {"Authorization": "Bearer [redacted]"},
        "env": [{"name": "DB_PASSWORD", "value": "[redacted]"}],
        "argv": ["--token", "[redacted]", "src"],
    }


def test_a_setting_that_only_mentions_a_secret_stays():
    assert (
        redact("hook:h --token-budget 5000 --tokens 50") == "hook:h --token-budget 5000 --tokens 50"
    )
    assert redacted({"password_policy": "strict"}) == {"password_policy": "strict"}


def test_a_variables_value_is_masked_anywhere_unless_it_is_a_path(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "plain-words")
    monkeypatch.setenv("MY_CREDENTIALS", "/etc/app/login")
    assert masked("plain-words in /etc/app/login") == "[redacted] in /etc/app/login"


def test_a_mask_stands_for_a_part_of_a_text_only():
    assert agree_but_for_masks({"a": ["x [redacted] y"]}, {"a": ["x hush y"]})
    assert not agree_but_for_masks({"a": ["x [redacted] y"]}, {"a": ["x hush z"]})
    assert not agree_but_for_masks({"a": "[redacted]", "n": 1}, {"a": "hush", "n": 2})


def test_a_long_value_is_masked_to_its_end():
    assert masked(f"TOKEN={RANDOM * 500} make") == "TOKEN=[redacted] make"
