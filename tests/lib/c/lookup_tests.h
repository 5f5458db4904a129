#pragma once

void TestProblems(void);
void TestSelections(void);
void TestMisuse(void);
void TestHotPath(void);
