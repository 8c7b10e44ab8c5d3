#include "common/options/secrets.h"

#include <gtest/gtest.h>

#include <random>

#include "common/base/text.h"

namespace klt {
namespace {

using Words = std::vector<std::string>;

Words Masked(Words words) { return KeptArguments(std::move(words), CommandLine::kMasked); }

Words With(Words words, const std::string& secret) {
  for (std::string& word : words) {
    for (size_t at = word.find('^'); at != word.npos; at = word.find('^', at + secret.size())) {
      word.replace(at, 1, secret);
    }
  }
  words.insert(words.begin(), "app");
  return words;
}

// ^ stands for the secret. Importing an export masks a line for the second time.
void ExpectMasked(const Words& line, const std::string& secret = "s3cr.et-Z") {
  EXPECT_EQ(Masked(With(line, secret)), With(line, "***"));
  EXPECT_EQ(Masked(With(line, "***")), With(line, "***"));
}

TEST(Secrets, AreKnownByTheirNamesInAnySpelling) {
  for (const std::string name : {"api-key",
                                 "api_key",
                                 "apiKey",
                                 "apikey",
                                 "hf-token",
                                 "token",
                                 "key",
                                 "password",
                                 "db-pass",
                                 "client_secret",
                                 "wandb.key",
                                 "secret-access-key",
                                 "auth",
                                 "PGPASSWORD",
                                 "HF_TOKEN_WRITE",
                                 "OPENAI_API_KEY2",
                                 "slack-bot-token",
                                 "passphrase",
                                 "credentials",
                                 "token-value"}) {
    ExpectMasked({"--" + name, "^", "--lr", "3"});
    ExpectMasked({"--" + name + "=^", "data"});
    ExpectMasked({"-" + name, "^"});
    ExpectMasked({name + "=^", "epochs=3"});
    ExpectMasked({"+logger." + name + "=^"});
  }
}

TEST(Secrets, GoWholeWhateverTheyHold) {
  for (const char* secret : {"two words", "a&b;c|d)e}", "it's\"", "-dash", "1234", "a,b", "x=="}) {
    ExpectMasked({"--password", "^", "next"}, secret);
    ExpectMasked({"--password=^", "next"}, secret);
    ExpectMasked({"db.password=^", "next"}, secret);
  }
  ExpectMasked({"DB_PASSWORD=^"}, "a&b;c");
}

TEST(Secrets, AreFoundInsideOneArgument) {
  for (const char* text : {
           "python serve.py --api-key ^ --port 80",
           "HF_TOKEN=^ python train.py --max-tokens 5",
           "export WANDB_API_KEY='^'; run --token=\"^\" && echo done",
           "run --password \\\n  ^ --lr 3",
           "--env=HF_TOKEN=^",
           "pretrained=gpt2,token=^,batch=4",
           R"({"api_key": "^", "max_tokens": 5, "db": {"password":"^"}})",
           R"({'hfToken': '^', 'tokenizer': 'gpt2'})",
           R"(run --config "{\"api_key\": \"^\", \"n\": 1}")",
           R"(["serve", "--api-key", "^", "--port", "80"])",
           R"(os.environ["HF_TOKEN"] = "^"; login(token='^'))",
           "Authorization: Bearer ^",
           "authorization: Basic ^",
           R"(curl -H "Authorization: Bearer ^" -H 'X-Api-Key: ^' -u me:^ https://host)",
           R"({"Authorization": "Bearer ^"})",
           "--header=Bearer ^",
           "password: ^\nuser: me",
           "https://user:^@host:8080/a@b",
           "--store=redis://:^@host",
           "https://host/data?sv=2020&sig=^&part=2",
           "Server=db;Password=^;Port=1",
       }) {
    ExpectMasked({text});
    ExpectMasked({"-c", text});
  }
  ExpectMasked({"-c", "run --password '^' --lr 3"}, "two words");
  ExpectMasked({R"({"password": "^", "n": 1})"}, R"(a\"b, c)");
  ExpectMasked({R"({"api_keys": ^, "n": 1})"}, R"(["a]", "b"])");
  ExpectMasked({"postgres://me:^@db/main"}, "p@ss");
  ExpectMasked({"s3://id:^@bucket/key"}, "with/slash");
  ExpectMasked({"Cookie: ^"}, "a=1; b=2");
  ExpectMasked({"--user", "me:^"});
}

// Put together here, so that no scanner takes this file for a leak.
TEST(Secrets, AreKnownByTheirShapesUnderAnyName) {
  const std::string tail = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4f";
  for (const char* prefix :
       {"hf_", "sk-", "sk-ant-api03-", "ghp_", "github_pat_11A_", "glpat-", "xoxb-12-34-", "AKIA",
        "AIza-", "nvapi-", "eyJhbGciOiJIUzI1NiJ9.e30."}) {
    ExpectMasked({"^", "-t", "^", "--x=^", "a ^ b", "https://^@host/repo"}, prefix + tail);
  }
  ExpectMasked({"-c", "wandb login ^ && git clone https://^@host/repo"}, tail);
  ExpectMasked({"--opts", "WANDB.API_KEY", "^", "SOLVER.LR", "3"}, tail);
  const std::string kind = "RSA PRIVATE KEY-----";
  ExpectMasked({"--pem=^ rest"}, "-----BEGIN " + kind + "\n" + tail + "\n-----END " + kind);
}

TEST(Secrets, AreFoundAFewWordsAfterTheirNames) {
  for (const char* key :
       {"5f0c9a7e41d2b8366e07c1fa92d4b5081c3e7a6d", "3f2b8c1e-77aa-4d09-b3c5-0e91d6f4a2c7"}) {
    for (const char* text : {
             "wandb login --relogin ^",
             "wandb login --host https://host --verify ^",
             "vllm serve model --api-key ^ ^ ^ --port 8000",
             "train.py --use_auth_token ^ --lr 3",
         }) {
      ExpectMasked(*SplitWords(text), key);
      ExpectMasked({"-c", std::string(text) + " && run"}, key);
    }
  }
}

TEST(Secrets, GoWholeFromAVariableAndAWebhook) {
  ExpectMasked({"-e", "DB_PASSWORD=^", "image"}, "three plain words");
  ExpectMasked({"--notify-url", "https://hooks.slack.com/services/^"}, "T1/B2/c3");
  ExpectMasked({R"({"to": "https://discord.com/api/webhooks/^", "n": 1})"}, "12/a-b_c");
}

// As arguments, as the script of a shell, and quoted inside a script.
void ExpectMaskedInEachForm(const std::string& text, const std::string& secret) {
  ExpectMasked(*SplitWords(text), secret);
  ExpectMasked({"-c", "cd /tmp && " + text + "; mkdir -p out"}, secret);
  ExpectMasked({"-c", "ssh node \"" + text + "\" && train -p high"}, secret);
}

TEST(Secrets, AreKnownByTheProgramThatTakesThem) {
  for (const char* secret : {"hunter2", "123456", "p@ss:w/rd", "a,b"}) {
    for (const char* text : {
             "sshpass -p ^ ssh -p 2222 me@host",
             "sudo /usr/bin/sshpass -v -p^ scp -p a b",
             "mysql -uroot -p^ -P 3306 runs",
             "docker exec -it db mariadb-dump -h mysql -p^ runs",
             "docker login -u me -p ^ registry.example.com",
             "podman --log-level warn login -p=^",
             "helm registry login host -p ^",
             "redis-cli -h cache -p 6379 -a ^ ping",
             "mongosh -u me -p ^",
             "sqlcmd -S host -P ^",
             "7z x -p^ data.7z",
         }) {
      ExpectMaskedInEachForm(text, secret);
    }
  }
  ExpectMasked({"srun", "--pty", "sshpass", "-p", "^", "ssh"});
  ExpectMasked({"mysql", "-p^", "runs"}, "a b;c");
  for (const char* text : {"mysql -p'^' runs", "mysql '-p^' runs", "sshpass -p \"^\" ssh",
                           "mysql -e 'select 1; select 2' \\\n  -p'^'",
                           R"(run(["sshpass", "-p", "^", "ssh", "-p", "22"]))"}) {
    ExpectMasked({"-c", text}, "two words");
  }
}

TEST(Secrets, AreFoundInALoginWithoutAScheme) {
  for (const char* secret : {"hunter2", "1234", "p@ss:w#rd"}) {
    for (const char* text :
         {"me:^@host", "--proxy me:^@10.0.0.1:3128", "--db=me:^@v100box/runs", ":^@cache:6379",
          "DSN=root:^@tcp(db:3306)/runs", "me:^@[::1]", "me@corp.com:^@ftp.corp.com",
          "me:^@host/repo@main", "db=me:^@host,mail=me@corp.com", "curl -ume:^ https://host",
          "curl -sSu me:^", "curl -fsSLume@corp.com:^", "curl -Ume:^"}) {
      ExpectMaskedInEachForm(text, secret);
    }
  }
  ExpectMasked({"id:^@store.example.com"}, "with/slash");
  ExpectMasked({R"({"dsn": "me:^@host", "n": 1})"});
  ExpectMasked({"-ume:^", "next"}, "a b&c");
}

TEST(Secrets, AreNotTakenForNamesOfData) {
  for (const char* secret : {"hunter2", "swordfish", "my_secret_key", "k3y_9f8a7b", "/Zk9x+Q/a1"}) {
    ExpectMasked({"--key", "^", "ssh.key=^"}, secret);
  }
  ExpectMasked({"--api-key", "^", "--token", "^", "PWD=^"}, "q_proj");
  ExpectMasked({"MYSQL_PWD=^", "UID=me;PWD=^;Port=1"}, "/dir");
}

TEST(Secrets, LeaveEverythingElseAsItWas) {
  for (const char* text : {
           "--max-tokens 5 --tokenizer gpt2 --max_new_tokens=128 --num-tokens 100000",
           "--eos-token '</s>' --pad_token=[PAD] --eos_token_id 50256 --tokens-per-batch 65536",
           "--tokenizer-path /m/tok --token-file t.txt --password-file /run/pw --api-key-env KEY",
           "--num-key-value-heads 8 --key-size 64 --sort-key loss --text_key=content --monkey see",
           "--keyframes 3 --passes 4 --pass 2 --author me --bypass all --max-token 200000",
           "--use_auth_token model.py --no-auth data --use_auth_token=True --token --lr 3",
           "--use_auth_token meta-llama/Llama-2-7b-chat-hf --loss-key nll --reward_key score",
           "--no-auth --revision 5f0c9a7e41d2b8366e07c1fa92d4b5081c3e7a6d",
           "--no-auth commit=5f0c9a7e41d2b8366e07c1fa92d4b5081c3e7a6d",
           "-c 'wandb login && git checkout 5f0c9a7e41d2b8366e07c1fa92d4b5081c3e7a6d'",
           "hf_model_checkpoint_directory sk-learn-baseline-experiment task-0123456789abcdefgh",
           "https://host:8080/a@b ssh://git@host/repo docker://cuda:12.4@sha256:0123 me@host:dir",
           "--user 1000:1000 -u train.py --user me 'the bearer of a key or a token' std::key::get",
           "--key q_proj --key=model.layers.0.mlp.fc1 key=train/loss --key accuracy",
           "--ssh-key ~/.ssh/id_rsa --key /etc/ssl/server.pem --key MODEL.WEIGHTS",
           "env PWD=/home/me/run1 docker run -v $PWD:/work --pwd /work",
           "sample.py -p 0.9 -a relu -P 4 -w 8 --port 8080 -upstream=host:80 -u1000:1000",
           "docker run --name mysql -p 3306:3306 -p 8080:80 image",
           "train.py --store mongo -p 0.9",
           "ssh login -p 2222",
           "sshpass -f pw.txt ssh -p 2222 host",
           "redis-cli -p 6379 ping",
           "mysql -p -h host",
           "-c 'mysql -p$PW runs; docker login host && mkdir -p out'",
           "-c 'mysql runs\nmkdir -p out'",
           "--args '-u train.py --device cuda:0'",
           "git@host:repo git@github.com:org/repo.git@v1.0 me@host:runs@old mailto:me@corp.com",
           "image:tag@sha256:0123abcd nvcr.io/nvidia/pytorch:24.01@sha256:0123abcd",
           "hf:org/model@dev org/model:tag@dev model:v2@main model:v2@5f0c9a7 models:/net@champion",
           "eval:pass@1 metric:ndcg@k npm:react@18.2.0 vertex:model@2024-02-29",
           "-c 'run --api-key $KEY --token=${HF_TOKEN} && [ $key == 1 ]'",
           R"('{"max_tokens": 5, "eos_token": "</s>", "token": null}' '' - -- = : "'")",
       }) {
    const Words line = With(*SplitWords(text), "");
    EXPECT_EQ(Masked(line), line);
    EXPECT_EQ(MaskSecrets(text), text);
  }
  EXPECT_EQ(Masked({"chat", "--prompt", "what is mysql", "-p", "high"}).back(), "high");
}

TEST(Secrets, AreFoundAfterAnyText) {
  const Words pieces = {"--token", "password",    "=",      ":",  " ", "\"",     "'",   "\\", "{",
                        "]",       "$",           "://",    "@",  ",", "Bearer", "hf_", "-u", "a",
                        "\xff",    "-----BEGIN ", "mysql ", "-p", "."};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases each time.
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (size_t left = random() % 9; left > 0; --left) text += pieces[random() % pieces.size()];
    ASSERT_EQ(Masked({"app", text, "--api-key", "Z"}).back(), "***") << text;
  }
}

}  // namespace
}  // namespace klt
