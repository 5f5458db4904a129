#include <sqlite3.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <random>

#include "measure.h"

namespace planreg::bench {
namespace {

// Exact results in SQLite, set up as fast as it goes: one packed key, no row ids, no mutexes, an
// immutable mapped file, a prepared statement and a read transaction that stays open.
class SqliteTable {
 public:
  SqliteTable(const std::string& path, const Selector& selector, std::span<const Layer> layers) {
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    Connect(
        path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
        "CREATE TABLE plans (problem BLOB PRIMARY KEY, kernel TEXT, time_ns REAL) WITHOUT ROWID;"
        "BEGIN",
        "INSERT INTO plans VALUES (?, ?, ?)");
    for (const Layer& layer : layers) {
      const Candidate best = LookUp(selector, layer);
      sqlite3_bind_blob(statement_.get(), 1, &layer, sizeof layer, SQLITE_STATIC);
      sqlite3_bind_text(statement_.get(), 2, best.kernel.data(),
                        static_cast<int>(best.kernel.size()), SQLITE_STATIC);
      sqlite3_bind_double(statement_.get(), 3, best.time_ns);
      Expect(SQLITE_DONE, sqlite3_step(statement_.get()));
      sqlite3_reset(statement_.get());
    }
    Expect(SQLITE_OK, sqlite3_exec(database_.get(), "COMMIT; VACUUM", nullptr, nullptr, nullptr));
    Connect("file:" + path + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
            "PRAGMA mmap_size = 268435456; BEGIN",
            "SELECT kernel, time_ns FROM plans WHERE problem = ?");
  }

  // The kernel's name is valid until the next call.
  Candidate Find(const Layer& layer) const {
    sqlite3_stmt* statement = statement_.get();
    sqlite3_reset(statement);
    sqlite3_bind_blob(statement, 1, &layer, sizeof layer, SQLITE_STATIC);
    Expect(SQLITE_ROW, sqlite3_step(statement));
    const auto* kernel = static_cast<const char*>(sqlite3_column_blob(statement, 0));
    return {{kernel, static_cast<size_t>(sqlite3_column_bytes(statement, 0))},
            sqlite3_column_double(statement, 1)};
  }

 private:
  void Expect(int wanted, int code) const {
    if (code != wanted) throw std::runtime_error(sqlite3_errmsg(database_.get()));
  }

  void Connect(const std::string& name, int flags, const char* setup, const char* query) {
    statement_.reset();
    sqlite3* database = nullptr;
    const int code = sqlite3_open_v2(name.c_str(), &database, flags, nullptr);
    database_.reset(database);
    Expect(SQLITE_OK, code);
    Expect(SQLITE_OK, sqlite3_exec(database, setup, nullptr, nullptr, nullptr));
    sqlite3_stmt* statement = nullptr;
    Expect(SQLITE_OK,
           sqlite3_prepare_v3(database, query, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
    statement_.reset(statement);
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
};

// The lowest time for one call over all rounds.
class Fastest {
 public:
  // Returns the sum of the predicted times, which shows that two ways gave the same answers.
  template <typename Find>
  double Round(std::span<const Layer> layers, const Find& find) {
    double sum = 0;
    const double round_ns = TimeNs([&] {
      for (const Layer& layer : layers) sum += find(layer).time_ns;
    });
    ns_ = std::min(ns_, round_ns / static_cast<double>(layers.size()));
    return sum;
  }
  double ns() const { return ns_; }

 private:
  double ns_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Figures MeasureBesideSqlite(const Registry& registry, const std::string& folder) {
  constexpr int kRounds = 200;
  // Like the table, the first holds only the known problems.
  const Selector selector = Take(Selector::Create(registry));
  const Selector streaming = Take(Selector::Create(registry));
  uint32_t next_layer = 0;
  const auto fresh_layers = [&](size_t count) {
    std::vector<Layer> layers(count);
    for (Layer& layer : layers) layer = LayerNumber(next_layer++);
    return layers;
  };
  const std::vector<Layer> known = fresh_layers(1000);
  const SqliteTable table(folder + "/plans.db", selector, known);
  const auto plain = [&](const Layer& layer) { return LookUp(selector, layer); };

  Fastest sqlite, repeat, modelled, limited, planned;
  std::mt19937 random(1);
  std::vector<Layer> repeated(4000);
  Plan plan;
  for (int round = 0; round < kRounds; ++round) {
    for (Layer& layer : repeated) layer = known[random() % known.size()];
    for (const Layer& layer : known) plain(layer);
    if (repeat.Round(repeated, plain) !=
        sqlite.Round(repeated, [&](const Layer& layer) { return table.Find(layer); })) {
      throw std::runtime_error("SQLite and the selector gave different answers");
    }
    planned.Round(known, [&](const Layer& layer) {
      const Problem problem = Take(ProblemOf(layer));
      Candidate best;
      if (selector.Select(problem, {&best, 1}).ok())
        Require(selector.Resolve(problem, best, &plan));
      return best;
    });
    modelled.Round(fresh_layers(500), [&](const Layer& layer) { return LookUp(streaming, layer); });
    limited.Round(fresh_layers(200), [&](const Layer& layer) {
      return LookUp(streaming, layer, {.max_workspace_bytes = 1 << 20, .deterministic = true});
    });
  }
  const size_t kernels = selector.Explain(Take(ProblemOf(known[0]))).kernels.size();
  return {{"kernels", kernels},
          {"sqlite_ns", sqlite.ns()},
          {"repeat_ns", repeat.ns()},
          {"modelled_ns", modelled.ns()},
          {"repeat_speedup", sqlite.ns() / repeat.ns()},
          {"modelled_speedup", sqlite.ns() / modelled.ns()},
          {"repeat_with_plan_ns", planned.ns()},
          {"modelled_with_limits_ns", limited.ns()}};
}

}  // namespace planreg::bench
