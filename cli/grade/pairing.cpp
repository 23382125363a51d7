#include "cli/grade/pairing.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>
#include <span>

namespace assay::cli::grading {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

bool is_digit(unsigned char each) { return std::isdigit(each) != 0; }

/// "level", "1" and "relu" for "Level01_ReLU".
Words words_in(const std::string& name) {
  Words words;
  unsigned char before = ' ';
  for (const unsigned char each : name) {
    if (std::isalnum(each) != 0) {
      if (std::isalnum(before) == 0 || is_digit(each) != is_digit(before)) words.emplace_back();
      if (words.back() == "0") words.back().clear();
      words.back() += static_cast<char>(std::tolower(each));
    }
    before = each;
  }
  return words;
}

std::string number_after(const Words& words, const std::string& word) {
  const auto found = std::ranges::adjacent_find(words, [&](const auto& first, const auto& second) {
    return first == word && is_digit(second.front());
  });
  return found == words.end() ? "" : *std::next(found);
}

/// The 19 of "19_ReLU" and of "level_1_problem_19_sample_0_kernel".
std::string problem_number_in(const std::string& name) {
  const Words words = words_in(name);
  const std::string stated = number_after(words, "problem");
  return stated.empty() && !words.empty() && is_digit(words[0].front()) ? words[0] : stated;
}

/// What the path of a problem or an answer says.
struct Place {
  const FoundFile* file;
  std::string key;  ///< Its path inside the folder, without the extension.
  Words names;      ///< Its own, and then those of its folders, from the nearest.
  std::string level;
  std::string number;

  Place(const FoundFile& found, const FoundFolder& folder) : file(&found) {
    fs::path path = fs::path(found.inside).replace_extension();
    // Such a problem is named by its folder.
    if (found.inside.filename() == "definition.json") path = path.parent_path();
    key = path.empty() ? folder.name : path.generic_string();
    names = {folder.name};
    for (const fs::path& name : path) names.insert(names.begin(), name);
    number = problem_number_in(names.front());
    for (const std::string& name : names) {
      const Words words = words_in(name);
      if (level.empty()) level = number_after(words, "level");
      if (level.empty() && words.size() == 2 && &name != names.data())
        level = number_after(words, "l");
    }
  }

  const std::string& stem() const { return names.front(); }
  bool is_called(const std::string& name) const {
    return name == stem() || (!name.empty() && name == file->definition);
  }
};

/// How well a problem fits, where 0 is not at all.
using Score = std::function<std::size_t(const Place&)>;
using Places = std::vector<const Place*>;

Places best_of(const Places& problems, const Score& score) {
  Places best;
  std::size_t highest = 1;
  for (const Place* problem : problems) {
    const std::size_t points = score(*problem);
    if (points > highest) best.clear();
    if (points >= highest) best.push_back(problem);
    highest = std::max(highest, points);
  }
  return best;
}

/// The length of `name` if `stem` is that name, a separator and more.
std::size_t shared_start(const std::string& stem, const std::string& name) {
  const bool has_it = !name.empty() && stem.size() > name.size() && stem.starts_with(name);
  return has_it && std::isalnum(static_cast<unsigned char>(stem[name.size()])) == 0 ? name.size()
                                                                                    : 0;
}

/// The first rule that finds a problem decides.
std::vector<Score> rules_for(const Place& answer) {
  const FoundFile& file = *answer.file;
  if (file.kind == FileKind::Solution && !file.definition.empty()) {
    return {[&](const Place& problem) { return problem.is_called(file.definition); },
            [&](const Place& problem) {
              return problem.file->path == file.path.parent_path() / "definition.json";
            }};
  }
  std::vector<Score> rules{[&](const Place& problem) { return problem.key == answer.key; },
                           [&](const Place& problem) { return problem.is_called(answer.stem()); }};
  if (file.is_part_of_another || file.kind == FileKind::DamagedJson) return rules;
  for (const std::string& folder : std::span(answer.names).subspan(1))
    rules.emplace_back([&](const Place& problem) { return problem.is_called(folder); });
  rules.emplace_back([&](const Place& problem) {
    return std::max(shared_start(answer.stem(), problem.stem()),
                    shared_start(answer.stem(), problem.file->definition));
  });
  // In 19/0.py, the folder is the problem and the file is the sample. The last name is that of the
  // whole folder of answers, which often starts with a date.
  Words numbered(answer.names.rbegin() + 1, answer.names.rend());
  std::ranges::stable_partition(numbered, [](const std::string& name) {
    return !number_after(words_in(name), "problem").empty();
  });
  for (const std::string& name : numbered) {
    if (const std::string number = problem_number_in(name); !number.empty())
      rules.emplace_back([number](const Place& problem) { return problem.number == number; });
  }
  return rules;
}

Places problems_for(const Place& answer, Places problems) {
  if (answer.file->kind != FileKind::Solution) {
    std::erase_if(problems, [&](const Place* problem) {
      return !answer.level.empty() && !problem->level.empty() && problem->level != answer.level;
    });
  }
  const Score shared_names = [&](const Place& problem) -> std::size_t {
    const auto is_shared = [&](const std::string& name) {
      return std::ranges::count(answer.names, name) > 0;
    };
    return 1 + std::ranges::count_if(problem.names, is_shared);
  };
  for (const Score& rule : rules_for(answer)) {
    if (const Places found = best_of(problems, rule); !found.empty())
      return best_of(found, shared_names);
  }
  return {};
}

std::string why_unpaired(const Place& answer, const Places& found) {
  if (found.empty()) {
    return answer.file->definition.empty()
               ? "no problem has its name or its number"
               : fmt::format("no problem is the definition '{}'", answer.file->definition);
  }
  constexpr std::size_t kMostNamed = 4;
  Words files;
  for (const Place* problem : std::span(found).first(std::min(found.size(), kMostNamed)))
    files.push_back(problem->file->inside);
  return fmt::format("it could answer {}{}. Give it the path of one", fmt::join(files, " or "),
                     found.size() > kMostNamed ? " or others" : "");
}

bool is_surely_problem(const FoundFile& file) {
  return file.kind == FileKind::Definition || file.kind == FileKind::Declarations ||
         file.kind == FileKind::KernelBench || file.inside.filename() == "definition.json";
}

bool is_beside_definition(const FoundFile& file) {
  std::error_code unreadable;
  return file.path.filename() != "definition.json" &&
         fs::exists(file.path.parent_path() / "definition.json", unreadable);
}

fs::path real_path_of(const FoundFile& file) {
  std::error_code unreadable;
  return fs::weakly_canonical(fs::absolute(file.path).parent_path(), unreadable) /
         file.path.filename();
}

class Matcher {
 public:
  Matcher(const FoundFolder& problems, const FoundFolder& answers, bool has_function)
      : is_forced_(problems.is_one_file && answers.is_one_file) {
    std::set<fs::path> answer_paths, problem_paths;
    for (const FoundFile& file : answers.files) answer_paths.insert(real_path_of(file));
    for (const FoundFile& file : problems.files) {
      // One folder may lie inside the other, or be the same.
      const bool is_in_both = answer_paths.contains(real_path_of(file));
      const bool is_answer = is_in_both && !is_surely_problem(file);
      if (file.kind == FileKind::Solution || is_answer ||
          (is_beside_definition(file) && file.kind != FileKind::Definition))
        continue;
      // An answer often repeats its problem's functions, and is its own problem only if it has no
      // other.
      if (is_in_both && file.has_new_model && problems.name != answers.name) continue;
      problems_.emplace_back(file, problems);
      problem_paths.insert(real_path_of(file));
    }
    for (const FoundFile& file : answers.files) {
      const bool is_problem = problem_paths.contains(real_path_of(file));
      const bool is_reference =
          file.path.filename() == "reference.py" && is_beside_definition(file);
      if (is_problem ? has_function || file.has_new_model
                     : answers.is_one_file || (file.kind != FileKind::Definition && !is_reference))
        answers_.emplace_back(file, answers);
    }
  }

  Pairing pairing() {
    Places all;
    for (const Place& problem : problems_) all.push_back(&problem);
    for (const Place& answer : answers_) add(answer, is_forced_ ? all : problems_for(answer, all));
    for (const Place& problem : problems_) {
      if (answered_.contains(&problem)) continue;
      if (is_surely_problem(*problem.file)) {
        add_row(&problem, nullptr).verdict = GradeVerdict::NoAnswer;
      } else {
        pairing_.ignored.push_back(problem.file->path);
      }
    }
    return std::move(pairing_);
  }

 private:
  void add(const Place& answer, const Places& found) {
    const FoundFile& file = *answer.file;
    const bool may_be_ignored = file.is_part_of_another || file.kind == FileKind::DamagedJson;
    const auto is_no_problem = [](const Place* each) { return !is_surely_problem(*each->file); };
    // Both folders may have a utils.py.
    if (may_be_ignored && !is_forced_ && std::ranges::all_of(found, is_no_problem)) {
      pairing_.ignored.push_back(file.path);
    } else if (found.size() == 1) {
      answered_.insert(found.front());
      add_row(found.front(), &answer);
    } else {
      GradeRow& row = add_row(nullptr, &answer);
      row.verdict = GradeVerdict::NoProblem;
      row.note = why_unpaired(answer, found);
    }
  }

  GradeRow& add_row(const Place* problem, const Place* answer) {
    Pair& pair = pairing_.pairs.emplace_back();
    if (problem != nullptr) {
      pair.problem = problem->file;
      pair.row.problem = problem->key;
      pair.row.problem_file = problem->file->path;
    }
    if (answer != nullptr) {
      pair.answer = answer->file;
      pair.row.answer = answer->file->inside;
      pair.row.answer_file = answer->file->path;
    }
    return pair.row;
  }

  bool is_forced_;
  std::vector<Place> problems_;
  std::vector<Place> answers_;
  std::set<const Place*> answered_;
  Pairing pairing_;
};

}  // namespace

Pairing pair_up(const FoundFolder& problems, const FoundFolder& answers, bool has_function) {
  return Matcher(problems, answers, has_function).pairing();
}

}  // namespace assay::cli::grading
